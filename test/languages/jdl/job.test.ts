import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "bun:test";
import fc from "fast-check";
import { Refusal } from "../../../src/base/errors.ts";
import { KNOWN } from "../../../src/languages/jdl/attributes.ts";
import { loadJdl, restorePlan } from "../../../src/languages/jdl/load.ts";
import { ROOT, scratch } from "../../support/drover.ts";
import { edgesOf, load, nodesOf } from "./support.ts";

const EXE = 'Executable = "/bin/true";\n';
const EXAMPLES = `${ROOT}/examples/jdl`;
const examples = readdirSync(EXAMPLES).filter((name) => name.endsWith(".jdl"))
  .map((name) => readFileSync(`${EXAMPLES}/${name}`, "utf8"));

test("reads values leniently", () => {
  const job = load(`executable = run.sh; CPUNUMBER = "4"; Arguments = {"-n " "4"}; Base = {"a", {"", "b"}};
    OutputSandbox = {Base, error.log}; Environment = {"A='$x'", "B=$A"}; JobType = "user"`).node(0);
  expect(job).toMatchObject({
    executable: "run.sh",
    arguments: "-n 4",
    resources: { cpus: 4 },
    outputs: [{ pattern: "a" }, { pattern: "b" }, { pattern: "error.log" }],
    environment: [{ name: "A", value: "$x", expand: false }, { name: "B", value: "$A", expand: true }],
    retryCount: 0,
    shallowRetryCount: 3,
  });
});

test.each([
  ['Executable = "a"\nArguments = "b";', "2:1", "put ';' between"],
  ["Executable = “a”;", "1:14", "typographic"],
  [`${EXE}UserTags = { a = 1 };`, "2:14", "write a record"],
  ["Executable = /bin/ls;", "1:14", "DIRAC"],
  [`${EXE}Parameters.Input = 1;`, "2:1", "DIRAC"],
  ["executable = a.out\nuniverse = vanilla\nqueue 5\n", "2:1", "HTCondor"],
  ["", "1:1", "Executable is required"],
  ['Executible = "a";', "1:1", "misspelling"],
  [`${EXE}JobType = "MPICH";`, "2:1", "NodeNumber"],
  [`${EXE}JobType = {"MPICH", "Interactive"}; NodeNumber = 2`, "2:21", "both"],
  [`${EXE}NodeNumber = 2; CpuNumber = 3`, "2:17", "keep one"],
  [`${EXE}RetryCount = "many"`, "2:14", "must be a number"],
  [`${EXE}OutputSandbox = "a/../../b"`, "2:17", "outside"],
  [`${EXE}InputSandbox = "gsiftp://host/a"`, "2:16", "not on this machine"],
  [`${EXE}InputSandbox = {"a/x", "b/x"}`, "2:24", "both arrive"],
  [`${EXE}Requirements = "other.FreeCPUs > 1"`, "2:16", "quotes"],
  [`${EXE}JobType = "Checkpointable"`, "2:1", "JobSteps"],
  [`${EXE}JobType = "Checkpointable"; JobSteps = 3; CurrentStep = 3`, "2:57", "at most 2"],
])("refuses %j at %s", (text, place, hint) => {
  expect(() => load(text)).toThrow(new RegExp(`^job.jdl:${place}: .*${hint}`));
});

test("warns once of each thing that has no effect", () => {
  const { notices, warnings } = load(`${EXE}MyProxyServer = "x"; OutputSE = ""; RetryCont = 1; Size = 2; Rank = Size;
    StdOutput = "a"; StdOutput = "out"; Requirements = membr(1, {})`);
  expect(notices).toEqual([expect.stringMatching(/^job.jdl:2:1: MyProxyServer is ignored/)]);
  expect(warnings.toSorted()).toEqual(
    ["did you mean RetryCount", "not in OutputSandbox", "set again", "did you mean member"].map((text) =>
      expect.stringContaining(text)
    ),
  );
});

test("finds inputs by name, URI and glob, and refuses what is missing", () => {
  const files = { "a.dat": "", "b.dat": "", "in/c": "" };
  const inputs = (list) => load(`${EXE}InputSandbox = ${list}`, { files }).node(0).inputs.map(({ name }) => name);
  expect(inputs('{"*.dat", "file://in/c", "a.dat"}')).toEqual(["a.dat", "b.dat", "c"]);
  expect(() => inputs('"d"')).toThrow("is missing");
  expect(() => inputs('"*.x"')).toThrow("no file matches");
});

test.each([
  ["CRLF and a BOM", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["tabs and no last line break", (text) => text.replace(/^ +/gm, "\t").trimEnd()],
  [
    "capitals",
    (text) =>
      text.replace(/\b\w+(?= +=)|"(DAG|Collection|Parametric)"/g, (w) => /^"?[A-Z]/.test(w) ? w.toUpperCase() : w),
  ],
])("the examples read the same with %s", (_, change) => {
  const { dir, write } = scratch();
  const read = (text) => (write("job.jdl", text), nodesOf(loadJdl("job.jdl", { cwd: dir, requireFiles: false })));
  for (const text of examples) expect(read(change(text))).toEqual(read(text));
});

test("a snapshot gives the same plan once the files are gone", () => {
  const { dir } = scratch({
    "job.jdl": `Type = "DAG"; InputSandbox = "*.dat"; Nodes = [a = [File = "a.jdl"]; b = [File = "a.jdl"]];
      Dependencies = {a, b}`,
    "a.jdl": `${EXE}Arguments = strcat(random(1000000), " ", time())`,
    "x.dat": "",
  });
  const plan = loadJdl("job.jdl", { cwd: dir });
  rmSync(dir, { recursive: true });
  const restored = restorePlan(JSON.parse(JSON.stringify(plan.snapshot())));
  expect([nodesOf(restored), edgesOf(restored)]).toEqual([nodesOf(plan), ["a>b"]]);
  expect(() => restorePlan({ ...plan.snapshot(), version: 2 })).toThrow("newer drover");
});

test("a snapshot of format 1 can be read", () => {
  const plan = restorePlan(JSON.parse(readFileSync(`${ROOT}/test/fixtures/jdl-snapshot-1.json`, "utf8")));
  expect(plan.node(1)).toMatchObject({ name: "Node_1", arguments: "1", inputs: [{ path: "/data/a.dat" }] });
});

function expectPlanOrRefusal(contents, numRuns) {
  const { dir, path } = scratch();
  const outcomes = new Set();
  fc.assert(
    fc.property(contents, (content) => {
      writeFileSync(path("job.jdl"), content);
      let plan;
      try {
        plan = loadJdl("job.jdl", { cwd: dir, requireFiles: false });
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        outcomes.add("refusal");
        return /^job\.jdl:\d+:\d+: \P{Cc}+$/u.test(error.message);
      }
      outcomes.add("plan");
      return nodesOf(plan).every((job) => JSON.parse(JSON.stringify(job)).executable);
    }),
    { seed: 7, numRuns },
  );
  return [...outcomes].sort();
}

test("any bytes give a plan or a refusal with a place", () => {
  expect(expectPlanOrRefusal(fc.uint8Array({ maxLength: 60 }), 500)).toContain("refusal");
});

test("so does an example with pieces changed, or with any value for any attribute", () => {
  const pieces = examples.map((text) => text.replace(/^#.*/, "").match(/\w+|"[^"]*"|\S/g));
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom("", ...new Set(pieces.flat()))), { maxLength: 2 });
  const changed = fc.tuple(fc.constantFrom(...pieces), edits)
    .map(([all, changes]) => changes.reduce((now, [at, piece]) => now.with(at % now.length, piece), all).join(" "));
  const names = [...KNOWN.keys()];
  const values =
    `0 -1 2 2.5 1e999 "" "3" "a" "_PARAM_" "%s" "/" {} {{}} {1,2} {a,{b}} {[]} [] [a=[]] undefined error true
    root self.nodes other.x root.nodes.sort.OutputSandbox[1] random(3) "DAG" "Collection" "Parametric"`.split(/\s+/);
  const entries = fc.array(fc.tuple(fc.constantFrom(...names), fc.constantFrom(...values, ...names.slice(0, 12))), {
    maxLength: 3,
  });
  const extended = fc.tuple(fc.constantFrom(...examples), entries)
    .map(([text, added]) => text.replace(/\]\s*$/, `${added.map((entry) => entry.join("=")).join(";")}]`));
  expect(expectPlanOrRefusal(fc.oneof(changed, extended), 2500)).toEqual(["plan", "refusal"]);
});

test("check counts the nodes without needing the inputs, and refuses with a place", async () => {
  const folder = scratch({
    "many.jdl": `${EXE}JobType = "Parametric"; Parameters = 100000; InputSandbox = "in_PARAM_"`,
    "bad.jdl": `${EXE}Arguments = ;`,
  });
  const [many, bad] = await Promise.all([
    folder.drover(["check", "many.jdl", "--json"]),
    folder.drover(["check", "bad.jdl"]),
  ]);
  expect(JSON.parse(many.stdout)).toMatchObject({ tasks: 100_000, edges: 0 });
  expect(bad).toMatchObject({ code: 2, stdout: "", stderr: "bad.jdl:2:13: expected a value but found ';'\n" });
});

test("the reference page names every attribute, and its samples come from the examples", () => {
  const page = readFileSync(`${ROOT}/docs/jdl.md`, "utf8");
  const unnamed = [...KNOWN.values()].map(({ name }) => name).filter((name) => !page.includes(name));
  expect(unnamed).toEqual([]);
  const samples = page.split(/^```.*\n/m).filter((_, at) => at % 2 === 1);
  expect(readFileSync(`${EXAMPLES}/normal.jdl`, "utf8")).toContain(samples[0]);
  expect(readFileSync(`${EXAMPLES}/squares.sh`, "utf8")).toContain(samples.at(-1));
});

test.each([
  ["it's", "never closed"],
  ['-m "a b', "never closed"],
  ["http://example.org/?a=1&b=2", "bare &"],
  [`'a&b' "it's & \\" so" a\\&b it\\'s 2>&1 && true`, undefined],
])("what /bin/sh would misread in %j is told before the job is queued", (words, slip) => {
  for (const name of ["Arguments", "PrologueArguments"]) {
    const { warnings } = load(`${EXE}Prologue = "/bin/true"; ${name} = ${JSON.stringify(words)}`);
    expect(warnings).toEqual(slip ? [expect.stringMatching(new RegExp(`^job.jdl:2:\\d+: ${name} .*${slip}`))] : []);
  }
});
