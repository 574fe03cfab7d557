import { expect, test } from "bun:test";
import fc from "fast-check";
import { edgesOf, load, nodesOf } from "./support.ts";

const EXE = 'Executable = "/bin/true";';
const dag = (rest, inNodes = "") =>
  `Type = "dag"; ${EXE} Nodes = [${
    [..."pqrs"].map((name) => `${name} = [Description = []];`).join("")
  } ${inNodes}]; ${rest}`;

test.each([
  ["{}", []],
  ["{p, q}", ["p>q"]],
  ['{{"P", q}, {{p}, {q}}}', ["p>q"]],
  ["{{{p, q}, r}}", ["p>r", "q>r"]],
  ["{{p, {q, r}}}", ["p>q", "p>r"]],
  ["{{{p, q}, {r, s}}}", ["p>r", "p>s", "q>r", "q>s"]],
])("Dependencies = %s", (text, edges) => expect(edgesOf(load(dag(`Dependencies = ${text}`)))).toEqual(edges));

test("Dependencies inside Nodes and at the top are joined", () => {
  expect(edgesOf(load(dag("Dependencies = {{p, q}}", "dependencies = {{r, s}}")))).toEqual(["p>q", "r>s"]);
});

const taking = (reference) => dag("", `t = [Description = [InputSandbox = ${reference}]]`);

test.each([
  [dag("Dependencies = {{p, x}}"), "no node 'x'"],
  [dag("Dependencies = {{p, q, r}}"), "two sides"],
  [dag("Dependencies = {{p, q}, {q, r}, {r, p}}"), "cycle: . -> . -> . -> .$"],
  [dag("", 't = [File = "job.jdl"]'), "cannot itself be a DAG"],
  [dag("", 't = [File = "x"; Description = []]'), "both"],
  [dag("", 't = [Description = [JobType = "Interactive"]]'), "cannot be Interactive"],
  [taking("root.nodes.x.OutputSandbox"), "no node 'x'"],
  [taking("root.nodes.p.description.OutputSandbox[0]"), "out of range"],
  ['Type = "DAG"; Nodes = []', "empty"],
  [`Type = "Collection"; ${EXE} Nodes = {[NodeName = "Node_1"], []}`, "two nodes"],
  [`Type = "Collection"; ${EXE} Nodes = {[]}; Dependencies = {}`, "cannot have Dependencies"],
  [`JobType = "Parametric"; ${EXE}`, "needs Parameters"],
  [`JobType = "Parametric"; ${EXE} Parameters = 3; ParameterStart = 3`, "no values"],
  [`JobType = "Parametric"; ${EXE} Parameters = 3; ParameterStep = 0`, "at least 1"],
  [`JobType = "Parametric"; ${EXE} Parameters = {a, "a"}`, "repeated"],
  [`JobType = "Parametric"; ${EXE} Parameters = 1000000000000`, "the limit is 1,000,000"],
  [`JobType = "Partitionable"; ${EXE} JobSteps = 2; StepWeight = {1}`, "one weight"],
])("refuses %s", (text, message) => expect(() => load(text)).toThrow(new RegExp(`^job.jdl:1:\\d+: .*${message}`)));

test("too many edges are refused before they are made", () => {
  const names = (letter) => Array.from({ length: 3200 }, (_, at) => letter + at);
  const nodes = [...names("a"), ...names("b")].map((name) => `${name} = [Description = []]`).join(";");
  expect(() => load(dag(`Dependencies = {{{${names("a")}}, {${names("b")}}}}`, nodes))).toThrow("10,000,000 edges");
});

test("a node inherits what it does not set, as if written in it", () => {
  const plan = load(
    `Type = "DAG"; ${EXE} Size = 1; Arguments = strcat("-n ", Size); OutputSandbox = "top"; RetryCount = 1;
    DefaultNodeRetryCount = 2;
    Nodes = [a = [Description = [Size = 5; OutputSandbox = {}]]; b = [File = "b.jdl"; Node_Retry_Count = 3];
      c = [Description = [RetryCount = 4]; Node_Retry_Count = 3]]`,
    { files: { "b.jdl": "Size = root.Size + 1" } },
  );
  expect(nodesOf(plan).map((job) => [job.arguments, job.outputs.length, job.retryCount]))
    .toEqual([["-n 5", 0, 2], ["-n 2", 1, 3], ["-n 1", 1, 4]]);
});

test("a sandbox reference names a node's output, and adds the edge that it needs", () => {
  const plan = load(
    `Type = "DAG"; ${EXE} InputSandbox = {"x", "y"}; Nodes = [a = [Description = [OutputSandbox = {"m", "n"}]];
    b = [Description = [InputSandbox = {root.InputSandbox[1], root.nodes.A.description.OutputSandbox[1]}]]]`,
  );
  expect(plan.node(1).inputs).toMatchObject([{ kind: "file", name: "y" }, { kind: "node", node: 0, pattern: "n" }]);
  expect([edgesOf(plan), plan.warnings]).toEqual([["a>b"], [expect.stringContaining("add that to Dependencies")]]);
});

test("a collection's nodes are named or numbered", () => {
  const files = { "f.jdl": EXE };
  const plan = load(`Type = "Collection"; ${EXE} Nodes = {[NodeName = "x"], [File = "f.jdl"]}`, { files });
  expect(nodesOf(plan).map(({ name }) => name)).toEqual(["x", "Node_1"]);
});

test.each([
  ['JobType = "Parametric"; Parameters = 11; ParameterStart = 3; ParameterStep = 4', [
    "Node_3 3 %s %n",
    "Node_7 7 %s %n",
  ]],
  ['JobType = "Parametric"; Parameters = {a, "b", 2.5}; ParameterStep = 2', ["Node_a a %s %n", "Node_2.5 2.5 %s %n"]],
  ["Parameters = 2; ParameterStart = 3; ParameterFactor = 2; ParameterStep = 1", [
    "Node_0 _PARAM_ 3 0",
    "Node_1 _PARAM_ 7 1",
  ]],
  ['Parameters = {"$&"}', ["Node_0 _PARAM_ $& 0"]],
])("expands %s", (text, expected) => {
  const nodes = nodesOf(load(`${EXE} Arguments = "_PARAM_ %s %n"; ${text}`));
  expect(nodes.map((job) => `${job.name} ${job.arguments}`)).toEqual(expected);
});

test("every point's inputs must exist", () => {
  const text = `${EXE} JobType = "Parametric"; Parameters = 3; InputSandbox = "in_PARAM_"`;
  expect(() => load(text, { files: { in0: "", in2: "" } })).toThrow("'in1' is missing");
});

test("PreJob and PostJob surround the parts, and inherit little", () => {
  const plan = load(`${EXE} JobType = "Partitionable"; JobSteps = {a, b, c, d}; StepWeight = {3, 1, 1, 1};
    PartitionNumber = 2; Arguments = "x"; RetryCount = 2; PreJob = [${EXE}]; PostJob = [${EXE}]`);
  expect(edgesOf(plan)).toEqual(["part_0>postjob", "part_1>postjob", "prejob>part_0", "prejob>part_1"]);
  expect(nodesOf(plan).map((job) => [job.checkpoint.jobSteps, job.arguments, job.retryCount]))
    .toEqual([[1, "", 2], [["a"], "x", 2], [["b", "c", "d"], "x", 2], [2, "", 2]]);
});

test("each step goes to the part in which the middle of its weight falls", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 20 });
  fc.assert(
    fc.property(weights, fc.boolean(), fc.nat(), fc.integer({ min: 1, max: 24 }), (given, isWeighted, skip, parts) => {
      const first = skip % given.length, taken = given.slice(first).map((weight) => isWeighted ? weight : 1);
      const sum = (list) => list.reduce((a, b) => a + b, 0);
      const partOf = (weight, at) =>
        Math.floor(Math.min(parts, taken.length) * (sum(taken.slice(0, at)) + weight / 2) / sum(taken));
      const expected = [...Map.groupBy(taken.keys(), (at) => partOf(taken[at], at)).values()]
        .map((steps) => [first + steps[0], first + steps.at(-1) + 1]);
      const plan = load(`${EXE} JobType = "Partitionable"; JobSteps = ${given.length}; CurrentStep = ${first};
        PartitionNumber = ${parts}; ${isWeighted ? `StepWeight = {${given}}` : ""}`);
      expect(nodesOf(plan).map(({ checkpoint }) => [checkpoint.currentStep, checkpoint.jobSteps])).toEqual(expected);
    }),
    { seed: 5 },
  );
});
