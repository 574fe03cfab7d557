import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { parseDag } from "../../src/inputs/dag/dag.ts";
import { scratch } from "../support/drover.ts";

const warningsOf = (text) => parseDag(Buffer.from(text), "w.dag").warnings;

test.each([
  ["echo a > out", "gets '>' as text; write sh -c"],
  ["echo a 2>&1 | wc", "gets '>'"],
  ["ls|wc", "gets '|'"],
  ["make && make test", "gets '&&'"],
  ["sort <in", "gets '<'"],
  [String.raw`printf 'x\ty'`, String.raw`the backslash of '\t' is dropped`],
  [String.raw`grep "a\.b"`, String.raw`'\.'`],
  [String.raw`type C:\data`, String.raw`'\d'`],
  ["echo\u00a0a", "special space (U+00A0)"],
  ["echo “a b”", "curly quote (U+201C)"],
  ["sim --name=‘a’", "curly quote (U+2018)"],
  ["sim –-seed 1", "typographic dash (U+2013)"],
])("%s gets one warning", (command, words) => {
  expect(warningsOf(`# “notes” > here\nTASK a ${command}\n`)).toEqual([expect.stringContaining(words)]);
  expect(warningsOf(`\nTASK a ${command}\n`)[0]).toStartWith("w.dag:2: ");
});

test.each([
  "sh -c 'a > b | c && d'",
  String.raw`echo \> "|" a\ b 'it\'s' '%s\\n' "\$HOME" \* x\ `,
  "curl http://host/?a=1&b=2",
  "cat 1990–1999.txt it’s.txt é € '“quoted”' \"a\u00a0b\"",
])("%s gets none", (command) => expect(warningsOf(`TASK a ${command}\n`)).toEqual([]));

test("a file full of slips gets ten warnings", () => {
  for (const slip of [">x", "–x"]) {
    const warnings = warningsOf(Array.from({ length: 5000 }, (_, at) => `TASK t${at} echo ${slip}\n`).join(""));
    expect(warnings.slice(9)).toEqual([expect.stringContaining("w.dag:10: "), "w.dag: further warnings are left out"]);
  }
});

test("check and run print warnings, and the line keeps its meaning", async () => {
  const folder = scratch({ "w.dag": "TASK a echo a > out\n", list: "echo “a”\n" });
  for (const [file, stdout] of [["w.dag", "a > out\n"], ["list", "“a”\n"]]) {
    const stderr = expect.stringContaining(`warning: ${file}:1: `);
    expect(await folder.drover(["check", file])).toMatchObject({ code: 0, stderr });
    expect(await folder.drover(["run", file])).toMatchObject({ code: 0, stdout, stderr });
  }
});
