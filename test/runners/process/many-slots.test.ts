// A worker with many slots starts its tasks from several threads, and lets them wait when the host has no room.
import { expect, test } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { numbered } from "../../engine/run/modes.ts";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { bash } from "./support.ts";

const WIDE = ["-j64", "--host-cpus=64"];
const strace = (...options) => ["strace", "-f", "-o", "trace", "--seccomp-bpf", ...options];

needs("strace")("threads start tasks just as the worker's own does", async () => {
  const probe = "echo $PMC_TASK $A $(basename $PWD) $(ls /proc/self/fd) $(cat /proc/$$/oom_score_adj) $(ulimit -v)";
  const folder = scratch({
    "sub/keep": "",
    "w.dag": numbered(90, (at) =>
      [
        `TASK t${at} -m 200 --cwd sub --env A=${at} sh -c '${probe}'`,
        `TASK t${at} grep -cE "^Sig(Blk|Ign):.0+$" /proc/self/status`,
        `TASK t${at} ./gone`,
      ][at % 3]),
  });
  const argv = [...strace("-etrace=vfork"), DROVER, "w.dag", ...WIDE, "--host-memory=100G", "--strict-limits"];
  const { code, stdout, stderr } = await folder.run(argv);
  const expected = numbered(30, (at) => `t${3 * at} ${3 * at} sub 0 1 2 3 1000 204800\n2`);
  expect(stdout.split("\n").sort()).toEqual(expected.split("\n").sort());
  expect([code, stderr.match(/^Unable to exec command .\/gone .*No such file/gm).length]).toEqual([1, 30]);
  const starters = new Set(
    folder.lines("trace").filter((line) => line.includes(" vfork(")).map((line) => parseInt(line)),
  );
  expect(starters.size).toBeGreaterThan(1);
});

test.each(["SIGTERM", "SIGKILL"])("tasks that threads started end with drover, on %s", async (signal) => {
  const folder = scratch({ "w.dag": numbered(64, (at) => `TASK t${at} sh -c 'echo $$ >>pids; exec sleep 600'`) });
  const run = folder.drover(["w.dag", ...WIDE]);
  await until(() => folder.lines("pids").length > 2);
  run.child.kill(signal);
  expect((await run).code).toBe(signal === "SIGTERM" ? 75 : null);
  await until(() => folder.lines("pids").every((pid) => !liveProcess(Number(pid))));
});

test.each([
  ["a DAG", "w.dag", numbered(200, (at) => `TASK t${at} -f A=a -f B=b sleep 0.05`)],
  ["a list", "list.txt", numbered(200, (at) => `sleep 0.05; echo ${at}`)],
  [
    "a JDL job",
    "w.jdl",
    `[JobType="Parametric"; Parameters=200; ParameterStart=0; ParameterStep=1; Executable="/bin/sleep";
      Arguments="0.05"; StdOutput="o_PARAM_"; StdError="e_PARAM_"; OutputSandbox={"o_PARAM_"};]`,
  ],
])("with -j 400 under ulimit -n 256 the tasks of %s wait their turn", async (_, name, text) => {
  const script = `ulimit -n 256; $DROVER run ${name} -j400 --host-cpus=400`;
  const { code, stderr } = await bash(scratch({ [name]: text }), script);
  expect(stderr.match(/warning: the limit on open files \(ulimit -n\) leaves room for \d+ tasks/g)).toHaveLength(1);
  expect(stderr).toContain("200 done, 0 failed");
  expect(code).toBe(0);
});

needs("strace")("a task that finds no process left waits for another to end, past its own timeout", async () => {
  const folder = scratch({
    "w.dag": `TASK first -p 1 bash -c 'until grep -q wait errors; do sleep 0.02; done; sleep 2.2; touch first'
      TASK second --timeout 2s ls first\n`,
  });
  const failingOnce = strace("-etrace=vfork", "-einject=vfork:error=EAGAIN:when=2").join(" ");
  const { code, stdout } = await bash(folder, `${failingOnce} $DROVER w.dag -j2 --host-cpus=2 2>errors`);
  expect(folder.read("errors")).toMatch(/warning: tasks wait for others to end: .*ulimit -u/);
  expect([code, stdout], folder.read("errors")).toEqual([0, "first\n"]);
});

needs("strace")("with no other task to wait for, it fails with the cause", async () => {
  const failing = strace("-etrace=vfork", "-einject=vfork:error=EAGAIN");
  const { code, stderr } = await scratch({ "w.dag": "TASK a true\n" }).run([...failing, DROVER, "w.dag"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/failed: a .*too many processes/)]);
});
