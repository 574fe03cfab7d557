import { expect, test } from "bun:test";
import fc from "fast-check";
import { Buffer } from "node:buffer";
import { Refusal } from "../../../src/base/errors.ts";
import { parseDag } from "../../../src/inputs/dag/dag.ts";

const RUNS = { seed: 20240, numRuns: 600 };
const PIECES = [
  ...["TASK ", "\nTASK a ", "\nTASK b ", "\nEDGE ", "\nEDGE a b", "\n#@ 1 x y\n", "#", "a", "b", "true", ":", "é"],
  ...[" ", " ", "\t", "\r", "\n", '"', "'", "\\", "=", "-", "1", "1e9", "2G", ".", "\ufeff", "\x1b"],
  ...["-m ", "-c ", "-g ", "-t ", "-p ", "-f ", "-F ", "-r ", "--restartable", "--ranks ", "--group ", "--env "],
];

/** Returns whether it was a graph. */
function expectGraphOrClearError(bytes) {
  let workflow;
  try {
    workflow = parseDag(bytes, "w.dag");
  } catch (error) {
    expect(error).toBeInstanceOf(Refusal);
    for (const line of error.message.split("\n")) expect(line).toMatch(/^w\.dag:(\d+:)? [\P{Cc}\t]+$/u);
    return false;
  }
  for (let task = 0; task < workflow.graph.size; task++) {
    expect(workflow.spec(task).argv[0]).toMatch(/^[^-]/);
    expect(workflow.graph.find(workflow.graph.id(task))).toBe(task);
  }
  return workflow.graph.size > 0;
}

test("any bytes give a graph or a clear error", () => {
  fc.assert(fc.property(fc.uint8Array({ size: "medium" }), (bytes) => void expectGraphOrClearError(bytes)), RUNS);
});

test("any jumble of the format's own pieces gives a graph or a clear error", () => {
  const jumbles = fc.sample(fc.array(fc.constantFrom(...PIECES), { maxLength: 14 }), { ...RUNS, numRuns: 2000 });
  const graphs = jumbles.filter((pieces) => expectGraphOrClearError(Buffer.from(`TASK z ${pieces.join("")}`)));
  expect(graphs.length).toBeWithin(200, 1800);
});

test("any words come back as they were, however they are quoted", () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab \t\"'\\$#é😀-=") });
  const quote = (text, mark) => `${mark}${text.replace(mark === '"' ? /["\\]/g : /['\\]/g, "\\$&")}${mark}`;
  fc.assert(
    fc.property(fc.array(fc.tuple(word, fc.constantFrom('"', "'"))), (words) => {
      const line = `TASK a run ${words.map(([text, mark]) => quote(text, mark)).join(" ")}\r\n`;
      expect(parseDag(Buffer.from(line), "w.dag").spec(0).argv).toEqual(["run", ...words.map(([text]) => text)]);
    }),
    RUNS,
  );
});

test("lines that straddle the reader's pieces keep their words and their numbers", () => {
  const words = Array.from({ length: 3000 }, (_, at) => "é".repeat(1 + (at * 7919) % 1500));
  const text = words.map((word, at) => `EDGE t${at} last\n#@ ${at} x y\nTASK t${at} -p ${at} run ${word}\n`).join("");
  const { spec } = parseDag(Buffer.from(`${text}TASK last true`), "w.dag");
  expect(words.map((_, at) => spec(at)))
    .toEqual(words.map((word, at) => ({ argv: ["run", word], options: { priority: at }, recordId: `${at}` })));
  expect(() => parseDag(Buffer.from(`${text}TASK last true\nwhat`), "w.dag")).toThrow(/^w.dag:9002: /);
});
