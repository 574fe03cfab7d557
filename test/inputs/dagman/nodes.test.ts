// What a node does: its scripts, its retries, and its effect on the DAG.
import { expect, test } from "bun:test";
import { until } from "../../support/drover.ts";
import { dagman } from "./support.ts";

test("the last part of a node to run decides it, as in DAGMan's table", async () => {
  const cases = [undefined, 0, 1].flatMap((pre) =>
    [0, 1].flatMap((job) => [undefined, 0, 1].map((post) => ({ pre, job, post })))
  );
  const dag = cases.map(({ pre, job, post }, at) =>
    `JOB n${at} s.sub\nVARS n${at} code="${job}" say="job"\n` +
    (pre === undefined ? "" : `SCRIPT PRE n${at} say ${pre} $JOB pre\n`) +
    (post === undefined ? "" : `script post n${at} say ${post} $NODE post $RETURN $PRE_SCRIPT_RETURN x=$JOB\n`)
  );
  const folder = dagman(dag.join("")), { code, log } = await folder.go();
  expect(code).toBe(1);
  cases.forEach(({ pre, job, post }, at) => {
    const steps = [
      pre !== undefined && "pre",
      !pre && "job",
      !pre && post !== undefined && `post ${job} ${pre ?? -1} x=$JOB`,
    ];
    expect(log.filter((line) => line.startsWith(`n${at} `))).toEqual(
      steps.filter(Boolean).map((step) => `n${at} ${step}`),
    );
    expect(folder.lines("w.dag.rescue").includes(`DONE n${at}`)).toBe(!pre && (post ?? job) === 0);
  });
});

test("a retry repeats the whole node, unless it gave the exit value that forbids that", async () => {
  const { log, stderr } = await dagman(`JOB A s.sub\nJOB B s.sub\nVARS ALL_NODES code="3" say="$(RETRY)"
RETRY ALL_NODES 1\nRETRY B 5 UNLESS-EXIT 3\nSCRIPT PRE A say 0 pre $RETRY $MAX_RETRIES\nSCRIPT POST A say 4 post\n`)
    .go();
  expect(log.filter((line) => line !== "B 0")).toEqual(["pre 0 1", "A 0", "post", "pre 1 1", "A 1", "post"]);
  expect(log).toHaveLength(7);
  expect(stderr).toMatch(
    /failed: A on \S+ after 2 tries: exit code 4; its POST script failed, as did its job: exit code 3/,
  );
});

test("PRE_SKIP and DONE skip a node, and NOOP only its job", async () => {
  const { code, log } = await dagman(`JOB skip s.sub\nJOB noop none.sub NOOP\nJOB done none.sub DONE\nNODE last s.sub
JOB later s.sub\nDONE later\nSCRIPT PRE skip say 7 pre\nPRE_SKIP skip 7\nSCRIPT POST ALL_NODES say 0 post $JOB $RETURN
PARENT skip CHILD noop\nPARENT noop done later CHILD last\n`).go();
  expect([code, log]).toEqual([0, ["pre", "post noop 0", "last", "post last 0"]]);
});

test("a deferred script holds no slot, and uses no try", async () => {
  const wait = '#!/bin/sh\necho waiting; grep -q "^B" log || exit 9\n';
  const folder = dagman(
    `JOB A s.sub\nJOB B s.sub\nPRIORITY A 5\nSCRIPT DEFER 9 1 DEBUG debug.txt ALL POST A wait\nPRIORITY B 5\n`,
    { wait },
  );
  const { code, log, stderr } = await folder.go();
  expect([code, log, folder.lines("debug.txt")]).toEqual([0, ["A", "B"], ["waiting", "waiting"]]);
  expect(stderr).not.toContain("trying again");
});

test("a submit file is read when its turn comes, after parents and the PRE script", async () => {
  const write = '#!/bin/sh\nprintf "executable = say\\narguments = 0 new $1 \\$(Process)\\nqueue $2\\n" > $1.sub\n';
  const { code, log, stderr } = await dagman(
    `JOB P w.sub\nJOB a a.sub\nJOB b b.sub\nJOB c c.sub\nPARENT P CHILD a\nSCRIPT PRE b write b 2\nSCRIPT PRE c write c 1\n`,
    {
      write,
      "w.sub": "executable = write\narguments = a 1\nqueue",
      "a.sub": "executable=/bin/false\nqueue",
      "b.sub": "executable=/bin/false\nqueue",
    },
  ).go();
  expect([code, log.sort()]).toEqual([0, ["new a 0", "new b 0", "new b 1", "new c 0"]]);
  expect(stderr).toContain("w.dag:4: cannot read c.sub");
});

test("ABORT-DAG-ON ends what runs, starts nothing more, overrules RETRY and gives the exit code", async () => {
  const dag = `JOB slow slow.sub\nJOB A s.sub\nJOB B s.sub\nVARS A code="3"\nRETRY A 4\nABORT-DAG-ON A 3 RETURN 9
PRIORITY slow 2\nPRIORITY A 1\n`;
  const folder = dagman(dag, { "slow.sub": "executable = /bin/sleep\narguments = 1000\nqueue" });
  expect(await folder.go("-j", "2", "--host-cpus", "2")).toMatchObject({ code: 9, log: ["A"] });
  folder.write("w.dag", `${dag}FINAL F s.sub\nVARS F say="$(DAG_STATUS)"\n`);
  expect(await folder.go("-j", "2", "--host-cpus", "2")).toMatchObject({ code: 0, log: ["A", "F 3"] });
});

test("FINAL runs last whatever happened, decides the exit code, and runs again whenever another node does", async () => {
  const dag = (code) =>
    `FINAL F s.sub\nJOB A s.sub\nJOB B s.sub\nPARENT A CHILD B\nVARS A code="${code}"\nPRIORITY F 9
VARS F code="$(FAILED_COUNT)" say="$(DAG_STATUS)"\n`;
  const folder = dagman(dag(1));
  expect(await folder.go()).toMatchObject({ code: 1, log: ["A", "F 2"] });
  folder.write("w.dag", dag(0));
  expect(await folder.go()).toMatchObject({ code: 0, log: ["A", "B", "F 0"] });
  expect(await folder.go()).toMatchObject({ code: 0, log: [] });
  expect(await folder.go("--rerun", "B")).toMatchObject({ code: 0, log: ["B", "F 0"] });
  expect(await folder.go("--skip-rescue", "--only", "A")).toMatchObject({ code: 0, log: ["A"] });
});

test("FINAL does not run on a stop that can be resumed", async () => {
  const folder = dagman("JOB A a.sub\nFINAL F s.sub\n", {
    "a.sub": "shell = test -e begun || { touch begun; sleep 1000; }\nqueue",
  });
  const run = folder.drover(["w.dag"]);
  await until(() => folder.has("begun"));
  run.child.kill("SIGTERM");
  expect([(await run).code, folder.lines("log")]).toEqual([75, []]);
  expect(await folder.go()).toMatchObject({ code: 0, log: ["F"] });
});

test.each([1, 2])("MAXJOBS counts nodes, of %d processes each", async (count) => {
  const dag = ["a", "b", "c"].map((name) => `JOB ${name} busy.sub\n`).join("") +
    "CATEGORY ALL_NODES one\nMAXJOBS one 1\n";
  const busy = `shell = echo $(JOB) >> log; sleep 0.05; echo $(JOB) >> log\nqueue ${count}\n`;
  const { code, log } = await dagman(dag, { "busy.sub": busy }).go("-j", "6", "--host-cpus", "6");
  expect([code, log.length, log.filter((name, at) => name !== log[at - 1]).length]).toEqual([0, 6 * count, 3]);
});
