// What a task finds when it starts.
import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import process from "node:process";
import { DROVER, scratch } from "../../support/drover.ts";
import { inModes, LOCAL, MPICH, numbered, OPEN_MPI } from "./modes.ts";

const OLD_LIBC = { ...MPICH, name: "with an old glibc", command: ["env", "DROVER_OLD_LIBC=1", ...MPICH.command] };

// Processes start in another way once a run has started many, so the probes run early and late.
inModes(
  "a task inherits no stdin, descriptor, signal mask or rank variable",
  [LOCAL, MPICH, OPEN_MPI, OLD_LIBC],
  async (command) => {
    const probes = (when, priority) =>
      `TASK ${when}1 -p ${priority} ls /proc/self/fd
    TASK ${when}2 -p ${priority} grep -E "^Sig(Blk|Ign)" /proc/self/status
    TASK ${when}3 -p ${priority} sh -c 'read pid _ _ _ group _ </proc/$$/stat; echo $((pid - group)) $(wc -c)'
    TASK ${when}4 -p ${priority} sh -c 'env | grep -E "^(PMI_|PMIX_(RANK|NAME|SERV)|OMPI_COMM|HYDI_|MPI_LOCAL)" || :'\n`;
    const dag = probes("early", 1) + numbered(60, (at) => `TASK t${at} true`) + probes("late", -1);
    const ignoringSignals = ["sh", "-c", `trap "" HUP QUIT USR2; exec "$@" 7</dev/null`, "sh"];
    const { code, stdout } = await scratch({ "w.dag": dag }).run([...ignoringSignals, ...command, "w.dag"], {
      input: "not for tasks",
    });
    const once = ["0", "1", "2", "3", "0 0", "SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000"];
    expect([code, stdout.trim().split("\n").sort()]).toEqual([0, [...once, ...once].sort()]);
  },
);

test("a task gets its requests, its own variables and its folder", async () => {
  const folder = scratch({
    "sub/w.dag": `TASK é -c 2 -m 1.5G --env KEPT=own sh -c 'echo $PMC_TASK $PMC_CPUS $PMC_MEMORY $KEPT $OMP_NUM_THREADS'
      TASK b sh -c 'echo $PMC_TASK $PMC_CPUS $PMC_MEMORY $KEPT $PMC_RANK $PMC_HOST_RANK $PMC_AFFINITY $LEAK; ls -d sub'
      TASK c --cwd sub ls w.dag`,
    ".env": "LEAK=1\n",
  });
  const env = { KEPT: "shared", PMC_TASK: "outer", PMC_AFFINITY: "9", OMP_NUM_THREADS: undefined };
  const { stdout } = await folder.drover(["sub/w.dag", "-j1", "--host-cpus", "2", "--host-memory", "2G"], { env });
  expect(stdout).toBe("é 2 1536 own 2\nb 1 0 shared 0 0\nsub\nw.dag\n");
});

test("a variable that is not UTF-8 reaches the task byte for byte", async () => {
  const folder = scratch({ "w.dag": "TASK a printenv OLD\nTASK b --env HOME=/ printenv OLD\n" });
  const { bytes } = await folder.run(["sh", "-c", String.raw`OLD=$(printf 'caf\351') exec "$0" w.dag`, DROVER]);
  expect(bytes).toEqual(Buffer.from("caf\xe9\ncaf\xe9\n", "latin1"));
});

test("programs are sought on PATH first, in the working folder last, and keep their name", async () => {
  const folder = scratch({
    "w.dag": "TASK a both\nTASK b here\nTASK c ./both\nTASK d sh -c 'echo $0'\nTASK e echo $HOME * > ;",
    "bin/both": "#!/bin/sh\necho path\n",
    both: "#!/bin/sh\necho folder\n",
    here: "#!/bin/sh\necho here\n",
  });
  const { stdout } = await folder.drover(["w.dag", "-j1"], {
    env: { PATH: `${folder.path("bin")}:${process.env.PATH}` },
  });
  expect(stdout).toBe("path\nhere\nfolder\nsh\n$HOME * > ;\n");
});

test("a program that cannot be started is told from one that exits with 1", async () => {
  const { code, stderr } = await scratch({ "w.dag": "TASK a nowhere\nTASK b false" }).drover(["w.dag"]);
  expect(code).toBe(1);
  expect(stderr).toContain("Unable to exec command nowhere for task a: No such file");
  expect(stderr).toMatch(/failed: a on \S+: cannot run nowhere/);
  expect(stderr).toMatch(/failed: b on \S+: exit code 1/);
});
