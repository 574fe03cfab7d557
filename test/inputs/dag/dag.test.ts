import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { parseDag } from "../../../src/inputs/dag/dag.ts";

const parse = (text) => parseDag(Buffer.from(text), "w.dag");
const specOf = (rest) => parse(`TASK a ${rest}`).spec(0);

function contentsOf(text) {
  const { graph, spec } = parse(text);
  return { edges: graph.edgeCount, tasks: Array.from({ length: graph.size }, (_, at) => [graph.id(at), spec(at)]) };
}

test.each([
  [`"I am A"`, ["I am A"]],
  [`--k="v w"`, ["--k=v w"]],
  [`"" ''`, ["", ""]],
  [String.raw`a\ b`, ["a b"]],
  [String.raw`'c\nd'`, ["cnd"]],
  [String.raw`"x \'y\' \$z"`, ["x 'y' $z"]],
  ["end\\", ["end\\"]],
  ["$A * ~ > | ; # -m  5", ["$A", "*", "~", ">", "|", ";", "#", "-m", "5"]],
  [`"a b"c`, ["a bc"]],
  [`"it's" ok`, ["it's", "ok"]],
  [`"say 'hi' now"`, ["say 'hi' now"]],
  [`"awk '{print $1}' f"`, ["awk '{print $1}' f"]],
])("%s is split as it reads", (text, words) => {
  expect(specOf(`echo ${text}`).argv).toEqual(["echo", ...words]);
});

test.each([
  ["-m 1.2 -c 0.5", { memory: 2, cpus: 1 }],
  ["--request-memory 1e2 --request-cpus 0", { memory: 100, cpus: 0 }],
  ["-m 2G", { memory: 2048 }],
  ["-m 1 -m 512mb", { memory: 512 }],
  ["-t 0 -p 3.9", { tries: 1, priority: 3 }],
  ["--tries=4 --priority -5", { tries: 4, priority: -5 }],
  ["-f B=x -f A=y -f B=z=1", { pipeForwards: [{ source: "A", target: "y" }, { source: "B", target: "z=1" }] }],
  [`-F "my file=all files"`, { fileForwards: [{ source: "my file", target: "all files" }] }],
  ["-r 90s --timeout 1:30:00 --restartable", { runtime: 90, timeout: 5400, restartable: true }],
  ["--retry-delay 0", { retryDelay: 0 }],
  ["-g 0.5 --cwd sub --env A=1 --env=B=2=3", { gpus: 0.5, cwd: "sub", env: { A: "1", B: "2=3" } }],
])("the options %s are read", (text, options) => {
  expect(specOf(`${text} run -c 9`)).toEqual({ argv: ["run", "-c", "9"], options });
});

test.each([
  ["TASK a -m 5", "task 'a': no program to run"],
  ["TASK a", "task 'a': no program to run"],
  ["TASK", "TASK needs an id and a program"],
  ["TASK a -m", "-m/--request-memory requires SIZE"],
  ["TASK a -m 2x true", "-m: '2x' is not a size"],
  ["TASK a -m -1 true", "-m: '-1' is not a size"],
  ["TASK a -c -1 true", "-c: '-1' must be >= 0"],
  ["TASK a -t 2x true", "-t: '2x' is not a number"],
  ["TASK a -p 1e99 true", "-p: '1e99' is too large"],
  ["TASK a -f x true", "not of the form VAR=PATH"],
  ["TASK a -F x= true", "names no file"],
  ["TASK a --timeout 5 true", "give a unit"],
  ["TASK a -x 1 true", "unknown option '-x'"],
  [`TASK a echo "open`, `unclosed quote (")`],
  ["TASK ok true", "duplicate task 'ok', first declared on line 1"],
  ["TASKS a true", "must start with TASK, EDGE or #"],
  ["TASK\u00a0a true", "not 'TASK<U+00A0>a true'"],
  ["\x1b[32mTASK a true", "not '<U+001B>[32mTASK a true'"],
  ["EDGE ok", "exactly two task ids"],
  ["EDGE ok b c", "exactly two task ids"],
  ["EDGE ok OK", "unknown task, 'OK'"],
  ["EDGE ok ok", "cycle: ok -> ok"],
  ["JOB a a.sub", "HTCondor DAGMan file"],
  ["TASK a tr\0ue", "binary file"],
])("%j is refused with its line and cause", (line, cause) => {
  expect(() => parse(`TASK ok true\n\n${line}\n`)).toThrow(/^w\.dag:3: [^\n]*$/);
  expect(() => parse(`TASK ok true\n\n${line}\n`)).toThrow(cause);
});

test("several errors are reported at once, in order of line", () => {
  expect(() => parse("EDGE a nobody\nTASK a -c x true\nwhat\n")).toThrow(/^w.dag:1: .*\nw.dag:2: .*\nw.dag:3: .*$/);
  expect(() => parse("what\n".repeat(100_000))).toThrow("stopped after 20 errors");
});

test("a cycle is printed without the tasks that merely hang on it", () => {
  const tasks = [..."xabcy"].map((id) => `TASK ${id} true\n`).join("");
  expect(() => parse(`${tasks}EDGE x a\nEDGE a b\nEDGE b c\nEDGE c a\nEDGE c y`))
    .toThrow("w.dag:9: this edge closes a cycle: a -> b -> c -> a");
});

const CLEAN = "TASK é -m 5 echo 'ü 1'\nTASK b true\nEDGE é b\n";
test.each([
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["a byte-order mark", `\ufeff${CLEAN}`],
  ["tabs and indentation", CLEAN.replace(/^(\w+) /gm, " \t$1\t\t").replaceAll("\n", " \t\n\n")],
  ["no last line feed", CLEAN.trimEnd()],
  ["other letter case", CLEAN.replace("TASK", "task").replace("EDGE", "Edge")],
  ["edges first and repeated", `EDGE é b\nEDGE é b\n${CLEAN}`],
  ["comments", Buffer.concat([Buffer.from("#@ note\n  # caf\xe9\n", "latin1"), Buffer.from(CLEAN)])],
])("a file with %s reads like a clean one", (_, text) => {
  expect(contentsOf(text)).toEqual(contentsOf(CLEAN));
});

test.each([
  ["UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  ["not valid UTF-8", Buffer.from(CLEAN, "latin1")],
  ["carriage return", CLEAN.replaceAll("\n", "\r")],
])("a file that cannot be read for certain is refused: %s", (cause, text) => {
  expect(() => parse(text)).toThrow(cause);
});

test("ids are literal, and the last #@ line names the next task only", () => {
  const { tasks } = contentsOf(`#@ 1 a b\n#@ 2 ns::x:1 ID2 \n\nTASK "a\\ true\nTASK b true\n`);
  expect(tasks.map(([id, { recordId }]) => [id, recordId])).toEqual([[`"a\\`, "2"], ["b", undefined]]);
});

// Work that grew with the square of these lines would outlast the test's time limit.
test("a very long value gets a short message, and 100,000 options are all read", () => {
  expect(() => specOf(`-m ${"1".repeat(4e6)}x true`)).toThrow(/^[^]{1,1100}$/);
  const many = Array.from({ length: 100_000 }, (_, at) => `-F s${at}=t --env V${at}=1`).join(" ");
  expect(specOf(`${many} true`).options.fileForwards).toHaveLength(100_000);
});
