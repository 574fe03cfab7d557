// Both slot models under both MPIs, on several host names.
import { expect, test } from "bun:test";
import { Pacer } from "../../../src/engine/run/pacer.ts";
import { DROVER, scratch } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { meeting, numbered } from "./modes.ts";

const WHERE = "echo $(hostname):$PMC_RANK:$PMC_HOST_RANK";

for (const { name, program, launch } of LAUNCHERS) {
  const mpiTest = needs(program, NAMESPACES);

  /** Runs as many tasks as there should be slots, all at the same time, and says where they ran. */
  const places = async (ranks, options, slots) => {
    const folder = scratch({ "w.dag": meeting(slots, WHERE) });
    const { code, stdout, stderr } = await folder.run([...launch(ranks, { hosts: 2 }), DROVER, "w.dag", ...options]);
    expect(code, stderr).toBe(0);
    return stdout.trim().split("\n").sort();
  };

  mpiTest(`${name}: rank 0 coordinates, and every other rank is a slot`, async () => {
    expect(await places(4, ["--host-cpus", "2"], 3)).toEqual(["node0:1:0", "node1:2:0", "node1:3:1"]);
  });

  mpiTest(`${name}: with -j every rank has that many slots, rank 0 too`, async () => {
    expect(await places(2, ["-j", "2", "--host-cpus", "8"], 4))
      .toEqual(["node0:0:0", "node0:0:0", "node1:1:0", "node1:1:0"]);
  });

  mpiTest(`${name}: -j auto shares each host's CPUs among its ranks`, async () => {
    expect(await places(4, ["-j", "auto", "--host-cpus", "3"], 6))
      .toEqual(["node0:0:0", "node0:1:1", "node0:1:1", "node1:2:0", "node1:3:1", "node1:3:1"]);
  });

  mpiTest(`${name}: ranks on one host share its memory`, async () => {
    const task = `-m 60 sh -c 'mkdir $(hostname) && sleep 0.02 && rmdir $(hostname)'`;
    const folder = scratch({ "w.dag": numbered(16, (at) => `TASK t${at} ${task}`) });
    const options = ["-j", "2", "--host-cpus", "4", "--host-memory", "100"];
    expect((await folder.run([...launch(4, { hosts: 2 }), DROVER, "w.dag", ...options])).code).toBe(0);
  });

  mpiTest(`${name}: a single rank runs the tasks itself`, async () => {
    const folder = scratch({ "w.dag": "TASK a printenv PMC_RANK" });
    expect(await folder.run([...launch(1), DROVER, "w.dag"])).toMatchObject({ code: 0, stdout: "0\n" });
  });

  mpiTest(`${name}: a refused file or option is reported once, with exit code 2`, async () => {
    const folder = scratch({ "bad.dag": "TASK a", "w.dag": "TASK a true" });
    const cases = [
      [["bad.dag"], /no program to run/g],
      [["w.dag", "-t", "0"], /must be >= 1/g],
      [["w.dag", "-o", "w.dag"], /cannot be both/g],
    ];
    for (const [args, cause] of cases) {
      const { code, stdout, stderr } = await folder.run([...launch(3), DROVER, ...args]);
      expect([code, stdout, stderr.match(cause).length]).toEqual([2, "", 1]);
    }
  });

  mpiTest(`${name}: no task runs with a library that is not there`, async () => {
    const folder = scratch({ "w.dag": "TASK a touch ran" });
    const { code, stderr } = await folder.run([...launch(2), DROVER, "w.dag", "--mpi-lib", "/nowhere/libmpi.so"]);
    expect([code > 0, stderr, folder.has("ran")]).toEqual([true, expect.stringContaining("/nowhere/libmpi.so"), false]);
  });
}

needs("mpiexec.mpich")("ranks that wait for a long task sleep", async () => {
  const ticks = `cut -d" " -f14,15 /proc/$PPID/stat`;
  const folder = scratch({ "w.dag": `TASK a sh -c 'sleep 0.3; ${ticks}; sleep 1.5; ${ticks}'` });
  const { stdout } = await folder.run([...LAUNCHERS[0].launch(2), DROVER, "w.dag", "-j1"]);
  const [user, system, userLater, systemLater] = stdout.trim().split(/\s/).map(Number);
  // Spinning would take 150 ticks.
  expect(userLater + systemLater - user - system).toBeLessThan(50);
});

test("a rank that has long been idle still looks for messages within 10 ms", () => {
  const pacer = new Pacer({ pendingSends: 0 }, true);
  pacer.pollAt(0, true);
  for (const now of [0.001, 1, 60, 86_400]) expect(pacer.pollAt(now, false) - now).toBeWithin(0.00001, 0.01);
});
