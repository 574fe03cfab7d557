// Nodes with several processes, and sub-DAGs.
import { expect, test } from "bun:test";
import { dagman } from "./support.ts";

const MANY = "executable = say\narguments = $(code) $(JOB) $(Process)\nqueue code in $(codes:0 0)\n";
const INNER = "JOB x s.sub\nJOB y s.sub\nJOB z s.sub\nPARENT x CHILD y\nPARENT y CHILD z\n";

test("one failed process fails its node and removes the others, and a retry repeats all", async () => {
  const folder = dagman(
    `JOB A many.sub\nVARS A codes="0 5"\nRETRY A 1\nSCRIPT PRE A say 0 pre\nJOB B s.sub\nPARENT A CHILD B\n`,
    { "many.sub": MANY },
  );
  const { code, log, stderr } = await folder.go();
  expect([code, log]).toEqual([1, ["pre", "A 0", "A 1", "pre", "A 0", "A 1"]]);
  expect(stderr).toMatch(/failed: A .*after 2 tries: process A\+1 failed: exit code 5/);
  expect((await folder.go()).log).toEqual(log);
  const slow = dagman("JOB A {\nshell = $(item)\nqueue from (\nsleep 1000\nexit 4\n)\n}\n");
  expect((await slow.go("-j", "2", "--host-cpus", "2")).code).toBe(1);
});

test("a POST script may overrule failed processes", async () => {
  const folder = dagman(`JOB A many.sub\nVARS A codes="0 5"\nSCRIPT POST A say 0 $RETURN $JOB_COUNT $EXIT_CODES\n`, {
    "many.sub": MANY,
  });
  expect(await folder.go()).toMatchObject({ code: 0, log: ["A 0", "A 1", "5 2 0,5"] });
  expect(await folder.json("status", "w.dag")).toMatchObject({ total: 3, done: 3 });
});

test("a sub-DAG is read when its turn comes, runs in its folder, and resumes where it failed", async () => {
  const folder = dagman(
    "JOB P p.sub\nSUBDAG EXTERNAL S in.dag DIR d\nJOB Z s.sub\nPARENT P CHILD S\nPARENT S CHILD Z\n",
    {
      "p.sub": "executable = /bin/cp\narguments = draft d/in.dag\nqueue",
      draft: INNER,
      "d/s.sub": "shell = echo $(JOB) >> ../log; test $(JOB) != y -o -e mended\nqueue",
    },
  );
  expect(await folder.json("check", "w.dag")).toMatchObject({ kind: "dagman", nodes: 3, warnings: [] });
  expect(await folder.go()).toMatchObject({ code: 1, log: ["x", "y"], stderr: expect.stringContaining("S+y failed") });
  expect(await folder.json("status", "w.dag")).toMatchObject({ total: 6, done: 2, failed: 2, blocked: 2 });
  folder.write("d/mended", "");
  const resumed = await folder.go();
  expect(resumed).toMatchObject({ code: 0, log: ["y", "z", "Z"] });
  expect(resumed.stderr).not.toContain("warning");
});

test("a retry of a sub-DAG goes on where it failed, and starts over if its POST script rejected the whole", async () => {
  const once = '#!/bin/sh\necho "$1" >> log; test -e "$1.seen" || { touch "$1.seen"; exit 1; }\n';
  const inner = INNER.replace("y s.sub", "y {\nexecutable = once\narguments = y\n}");
  const folder = dagman("SUBDAG EXTERNAL S in.dag\nRETRY S 1\n", { once, "in.dag": inner });
  expect(await folder.go()).toMatchObject({ code: 0, log: ["x", "y", "y", "z"] });
  folder.write("w.dag", "SUBDAG EXTERNAL S in.dag\nRETRY S 1\nSCRIPT POST S once post\n");
  expect(await folder.go("--skip-rescue")).toMatchObject({
    code: 0,
    log: ["x", "y", "z", "post", "x", "y", "z", "post"],
  });
});

test("a faulty sub-DAG fails its node alone, and one with a FINAL node is decided by that", async () => {
  const { code, log, stderr } = await dagman(
    "SUBDAG EXTERNAL bad bad.dag\nSUBDAG EXTERNAL S in.dag\nJOB Z s.sub\nPARENT S CHILD Z\n",
    {
      "bad.dag": `${INNER}PARENT z CHILD x\n`,
      "in.dag": 'JOB x s.sub\nVARS x code="1"\nFINAL f s.sub\nVARS f say="$(FAILED_COUNT)"\n',
    },
  ).go();
  expect([code, log]).toEqual([1, ["x", "f 1", "Z"]]);
  expect(stderr).toMatch(/failed: bad.*: bad.dag:\d: this line closes a cycle/);
});

test("--only and --rerun take a node with its parts, or one part by name", async () => {
  const folder = dagman("JOB A many.sub\nSUBDAG EXTERNAL S in.dag\nJOB Z s.sub\nPARENT A CHILD S\nPARENT S CHILD Z\n", {
    "many.sub": MANY,
    "in.dag": INNER,
  });
  expect(await folder.go("--only", "A")).toMatchObject({ code: 0, log: ["A 0", "A 1"] });
  expect(await folder.go("--only", "S+y")).toMatchObject({ code: 0, log: ["x", "y"] });
  expect(await folder.go()).toMatchObject({ code: 0, log: ["z", "Z"] });
  expect(await folder.go("--rerun", "S+y")).toMatchObject({ code: 0, log: ["y", "z", "Z"] });
  expect(await folder.go("--rerun", "S")).toMatchObject({ code: 0, log: ["x", "y", "z", "Z"] });
  expect(await folder.go("--rerun", "A")).toMatchObject({ code: 0, log: ["A 0", "A 1", "x", "y", "z", "Z"] });
  expect(await folder.go("--rerun", "typo")).toMatchObject({ code: 2, log: [] });
  const graph = (await folder.drover(["graph", "w.dag"])).stdout;
  for (const name of ["A+1", "S+y", "Z"]) expect(graph).toContain(name);
  for (const view of ["plan", "report"]) expect((await folder.drover([view, "w.dag"])).code).toBe(0);
});

test("the latest of DAGMan's rescue files counts on the first run", async () => {
  const folder = dagman(
    "JOB a s.sub\nJOB b s.sub\nJOB c s.sub\nJOB d s.sub\nJOB e s.sub\nSUBDAG EXTERNAL S in.dag\nPARENT a b CHILD c d e\nPARENT e CHILD S\n",
    {
      "in.dag": INNER,
      "w.dag.rescue001": "DONE a\n",
      "w.dag.rescue002": "# Rescue DAG file\nDONE a\nDONE b\nDONE c\nDONE e\nRETRY d 2\n",
      "in.dag.rescue001": "DONE x\n",
    },
  );
  expect((await folder.go()).log.sort()).toEqual(["d", "y", "z"]);
  expect(await folder.go()).toMatchObject({ code: 0, log: [] });
  expect((await folder.go("--skip-rescue")).log).toHaveLength(8);
});

test("logs of a node gives the output of each of its processes, in order", async () => {
  const folder = dagman(
    "JOB A {\nshell = printf out$(Process)\nqueue 2\n}\nJOB AB {\nshell = echo other\nqueue 2\n}\n",
  );
  expect((await folder.go()).code).toBe(0);
  expect((await folder.drover(["logs", "w.dag", "A"])).stdout).toMatch(/^==> A\+0.*<==\nout0\n==> A\+1.*<==\nout1$/);
});

test("an abort that counts as a success advises no retry", async () => {
  const { code, stderr } = await dagman('JOB A s.sub\nVARS A code="3"\nABORT-DAG-ON A 3 RETURN 0\n').go();
  expect([code, stderr.includes("retry what failed")], stderr).toEqual([0, false]);
});
