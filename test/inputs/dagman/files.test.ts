// Reading DAG files and submit files, and moving a job's files.
import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { dagman, SAY_SUB } from "./support.ts";

test("includes, nested splices and inline descriptions, in a file as Windows saves it", async () => {
  const dag =
    "\uFEFF# top\nInclude more.dag\nsplice S mid.dag dir d\njob\tZ \\\n  named\n\nparent A child S\nPARENT S CHILD Z\n";
  const folder = dagman(dag.replaceAll("\n", "\r\n"), {
    "more.dag": `SUBMIT-DESCRIPTION named {\n${SAY_SUB}}\nJOB A @=end\n${SAY_SUB}@end\nDOT x.dot\nCONFIG c\n`,
    "d/mid.dag": "JOB m s.sub\nSPLICE T leaf.dag\nPARENT m CHILD T\n",
    "d/leaf.dag": "JOB x s.sub\n",
    "d/s.sub": "executable = ../say\narguments = 0 $(JOB)\nrequirements = Memory > 1\nrank = 1\nqueue",
  });
  const { code, log, stderr } = await folder.go();
  expect([code, log]).toEqual([0, ["A", "S+m", "S+T+x", "Z"]]);
  expect(stderr.match(/ignoring [^:]*/g)).toEqual(["ignoring DOT, CONFIG", "ignoring requirements, rank"]);
  expect(await folder.json("check", "w.dag")).toMatchObject({ nodes: 4 });
});

test("N parents and M children cost N + M edges", async () => {
  const [parents, children] = ["p", "c"].map((letter) => Array.from({ length: 2000 }, (_, at) => letter + at));
  const jobs = [...parents, ...children].map((name) => `JOB ${name} s.sub\n`).join("");
  const folder = dagman(`${jobs}PARENT ${parents.join(" ")} CHILD ${children.join(" ")}\n`);
  expect(await folder.json("check", "w.dag")).toMatchObject({ nodes: 4000, tasks: 4001, edges: 4000 });
});

test("VARS are quoted, and give way to the submit file unless they are appended", async () => {
  const { stdout } = await dagman(
    String.raw`JOB A v.sub
VARS A a="vars" b="vars" c="'one '' \\ ; $HOME' \"\""
VARS A APPEND b="appended"`,
    { "v.sub": 'a = sub\nb = sub\nexecutable = /usr/bin/printf\narguments = "[%s] $(a) $(b) $(c)"\nqueue' },
  ).go();
  expect(stdout).toBe(`[sub][appended][one ' \\ ; $HOME]["]`);
});

test("a job sees the user's variables only through getenv, and a script sees all", async () => {
  const folder = dagman(
    `ENV SET SET=s\nJOB A e.sub\nJOB B e.sub\nJOB C e.sub\nVARS B getenv="true"\nVARS C getenv="mi*, !mine2"\nSCRIPT PRE A show pre\n`,
    {
      show: '#!/bin/sh\necho "$1 $MINE,$MINE2,$SET,$OWN"\n',
      "e.sub": "executable = show\narguments = $(JOB)\nenvironment = \"OWN='a $ENV(SET)'\"\nqueue",
    },
  );
  const { stdout } = await folder.drover(["w.dag", "-j", "1"], { env: { MINE: "1", MINE2: "2" } });
  expect(stdout).toBe("pre 1,2,s,\nA ,,,a s\nB 1,2,s,a s\nC 1,,,a s\n");
});

test("a job with transfers runs in a scratch folder, and its new or named files come back", async () => {
  const folder = scratch({
    "prog.sh":
      "find . -type f | sort; cat; echo oops >&2; echo 1 > new; echo 2 > other; mkdir sub; echo 3 > sub/deep\n",
    "job.sub":
      `executable = /bin/sh\ntransfer_executable = false\narguments = prog.sh\ninitialdir = $(item)\ninput = ../in
transfer_input_files = ../prog.sh, ../data, ../flat/\noutput = logs/out\nerror = logs/err
transfer_output_remaps = "new = kept/renamed"\nqueue in all\ntransfer_output_files = sub/deep, new\nqueue in named\n`,
    in: "stdin\n",
    "data/a": "",
    "flat/b": "",
    "all/unsent": "",
    "named/unsent": "",
  });
  expect((await folder.drover(["run", "job.sub"])).code).toBe(0);
  expect(folder.lines("all/logs/out")).toEqual(["./b", "./data/a", "./in", "./prog.sh", "stdin"]);
  const files = (await folder.run(["sh", "-c", "find all named -type f ! -name unsent ! -name out | sort"])).stdout;
  expect(files.trim().split("\n")).toEqual([
    "all/kept/renamed",
    "all/logs/err",
    "all/other",
    "named/deep",
    "named/kept/renamed",
    "named/logs/err",
  ]);
  expect(folder.lines("job.sub.rescue").sort()).toEqual(["DONE 1.0", "DONE 1.1"]);
});

test("an executable gets its run bit in the scratch folder, and NO and the local universe run in place", async () => {
  const folder = scratch({
    where: '#!/bin/sh\ntest -e marker && echo "$1 in place" || echo "$1 in scratch"\n',
    marker: "",
    jobs: `arguments = $(Process)\nexecutable = copy\nqueue\nexecutable = where\nshould_transfer_files = YES\nqueue
universe = local\nqueue\nuniverse = vanilla\nshould_transfer_files = NO\nqueue\n`,
  });
  await folder.run(["install", "-m", "644", "where", "copy"]);
  const { stdout } = await folder.drover(["run", "jobs", "-j", "1"]);
  expect(stdout).toBe("0 in scratch\n1 in scratch\n2 in place\n3 in place\n");
});

test("requests take units and expressions, and max_retries repeats a process", async () => {
  const folder = scratch({
    "r.sub": `request_cpus = 1 + 1\n+Each = 100\nrequest_memory = max({RequestCpus * MY.Each, MemoryUsage})
shell = echo $PMC_CPUS $PMC_MEMORY\nqueue\nrequest_memory = 0.25 GB\nmax_retries = 5\nretry_until = 3
shell = echo $PMC_MEMORY | tee -a tries; exit \`wc -l < tries\`\nqueue\n`,
  });
  expect((await folder.drover(["run", "r.sub", "--host-cpus", "2", "-j", "1"])).stdout).toBe("2 200\n256\n256\n256\n");
});

const doubling = (line) =>
  Object.fromEntries(
    Array.from({ length: 40 }, (_, at) => [`f${at}`, at === 39 ? "" : line("a", at + 1) + line("b", at + 1)]),
  );
const submit = (line) => ["JOB A x.sub", { "x.sub": `executable = say\n${line}\nqueue\n` }];

test.each([
  ["JOB A s.sub\nPARENT A CHILD B", {}, "w.dag:2: there is no node 'B'"],
  ["JOB A s.sub\nJOB A s.sub", {}, "w.dag:2: duplicate node 'A', first declared at w.dag:1"],
  ["JOB A s.sub\nJOB B s.sub\nPARENT A CHILD B\nPARENT B CHILD A", {}, "closes a cycle: B -> A -> B"],
  ["JOB A s.sub\nSERVICE B s.sub", {}, "w.dag:2: SERVICE is not supported"],
  ["JOB A s.sub\nRETYR A 2", {}, "w.dag:2: 'RETYR' is not a keyword"],
  ['JOB A s.sub\nVARS A x="1', {}, 'w.dag:2: expected name="value"'],
  ["JOB A s.sub\nCONFIG c", { c: "DAGMAN_ALWAYS_RUN_POST = True" }, "c:1: DAGMAN_ALWAYS_RUN_POST would change"],
  ["JOB A {\nexecutable = say", {}, "w.dag:1: the block that starts here has no closing line"],
  ["JOB A none.sub", {}, "w.dag:1: cannot read none.sub"],
  ["INCLUDE w.dag", {}, "w.dag:1: w.dag includes or splices itself"],
  ["SPLICE s f0", doubling((name, next) => `SPLICE ${name} f${next}\n`), "more than 5,000,000 nodes and splices"],
  ["INCLUDE f0", doubling((_, next) => `INCLUDE f${next}\n`), "more than 10,000 times"],
  [...submit("universe = docker"), "x.sub:2: universe 'docker' is not supported"],
  [...submit("container_image = a.sif"), "x.sub:2: container_image is not supported"],
  [...submit("transfer_input_files = a, osdf:///b"), "x.sub:2: transfer_input_files has a URL"],
  [...submit("arguments = $(a)\na = $(b)\nb = $(a)"), "x.sub:2: '$(a)' uses itself"],
  [...submit("request_memory = 2 GiB"), "x.sub:2: cannot evaluate '2 GiB'"],
  [...submit("include : x.sub"), "x.sub:2: includes are in a loop"],
  [...submit("queue 999999999"), "x.sub:2: this queues more than"],
])("%j is refused with its place and cause", async (dag, files, message) => {
  expect(await dagman(dag, files).go()).toMatchObject({ code: 2, log: [], stderr: expect.stringContaining(message) });
});

test("the example runs on two ranks", async () => {
  const folder = scratch();
  cpSync(`${ROOT}/examples/dagman`, folder.dir, { recursive: true });
  const { code, stdout } = await folder.run(["mpiexec.mpich", "-n", "2", DROVER, "words.dag"]);
  expect([code, folder.read("total.txt"), stdout]).toEqual([0, "12\n", "the DAG ended with status 0\n"]);
});
