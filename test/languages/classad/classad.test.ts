import { readFileSync } from "node:fs";
import { expect, test } from "bun:test";
import fc from "fast-check";
import { Refusal } from "../../../src/base/errors.ts";
import { printScalar } from "../../../src/languages/classad/printer.ts";
import { parseExpression } from "../../../src/languages/classad/parser.ts";
import { printExpression } from "../../../src/languages/classad/printer.ts";
import { SourceText } from "../../../src/languages/classad/source.ts";
import { evaluateText } from "../../../src/languages/jdl/eval.ts";
import { ROOT } from "../../support/drover.ts";

const value = (text) => evaluateText(text).text;
const vectors = readFileSync(`${ROOT}/test/fixtures/classad-vectors.jsonl`, "utf8").trim().split("\n").map(JSON.parse);

test("agrees with HTCondor on every vector, in type and value", () => {
  expect(vectors.length).toBe(300);
  expect(vectors.map(({ expr }) => ({ expr, ...JSON.parse(evaluateText(expr).json) }))).toEqual(vectors);
});

test.each([
  ["0x1F + 010", "39"],
  ["2K", "2048.0"],
  ["5. + .5", "5.5"],
  ['"a" "b"', '"ab"'],
  [String.raw`"\101\."`, '"A."'],
  ["size({1, 2,})", "2"],
  ["1 + # one\n 2 // two\n /* three */ + 3", "6"],
  ["9223372036854775807 + 1", "-9223372036854775808"],
  ["true + 1", "2"],
  ["1.0 / 0", "error"],
  ["5.0 % 2", "error"],
  ["string(0.1 + 0.2)", '"0.30000000000000004"'],
  ['Member({"a", "B"}, "b")', "true"],
  ['isMember("b", {"B"})', "false"],
  ['RegExp("^[[:digit:]]+x$", "12X", "i")', "true"],
  ['RegExp("(", "x")', "error"],
  ["anyMatch({[a = 1], [a = 2]}, target.a > 1)", "true"],
  ["allMatch({[a = 1], [a = 2]}, other.a > 1)", "false"],
  ["whichMatch({[a = 1], [a = 2]}, target.a > 1)[0].a", "2"],
  ["anyMatch({1}, true)", "error"],
  ['fqanMember("/vo/Role=NULL", {"/V*"})', "true"],
  ["[a = b; b = a].a", "error"],
  ["[a = 1; r = [a = 2; b = parent.a + self.a]].r.b", "3"],
  ["other.FreeCPUs", "undefined"],
  ["time() > 1600000000 && isInteger(random(5)) && random() < 1", "true"],
])("gLite's dialect: %s", (text, expected) => expect(value(text)).toBe(expected));

test("a site answers other., plain names and the old short names", () => {
  const site = { name: "s", attributes: { GlueCEStateFreeCPUs: 4 } };
  expect(evaluateText("other.freecpus + target.GlueCEStateFreeCPUs + FreeCPUs", site).text).toBe("12");
});

test.each(["(", "{", "-", "!", "[a=", "f(", "1?1:"])("refuses %s nested without end", (opener) => {
  expect(() => value(opener.repeat(100_000))).toThrow(/^expression:1:\d+: nested more than 200 levels/);
});

test("a long run of operators needs no stack", () => expect(value(Array(100_000).fill(1).join("+"))).toBe("100000"));

const ladder = (length, rung, first) =>
  `[a0 = ${first}; ${Array.from({ length }, (_, at) => `a${at + 1} = ${rung(`a${at}`)}`).join(";")}].a${length}`;

test.each([
  ["doubling work", ladder(80, (a) => `${a} + ${a}`, 1)],
  ["a doubling string", ladder(80, (a) => `strcat(${a}, ${a})`, '"x"')],
  ["a long chain of references", ladder(5000, (a) => a, 1)],
])("gives up on %s", (_, text) => {
  expect(evaluateText(text)).toMatchObject({ type: "error", warnings: [expect.stringContaining("more than")] });
});

test("a pattern that makes other engines backtrack is answered", () => {
  expect(value(`RegExp("^(a+)+$", "${"a".repeat(200)}b")`)).toBe("false");
});

test.each([
  ["^[\\d]+$", "\\d", true],
  ["^a\\b$", "ab", true],
  ["^a+?$", "", true],
  ["^[]a-]+$", "]-", true],
  ["^a{,2}$", "a{,2}", true],
  ["^a.b$", "a\nb", true],
  ["a$", "a\n", false],
  ["^a{1500}$", "a".repeat(1500), true],
  ["(?i)a", "a", "error"],
  ["[[:word:]]", "a", "error"],
  ["(a{999}){999}", "a", "error"],
])("%s is read as POSIX reads it, whatever RE2 would make of it", (pattern, text, result) => {
  expect(value(`RegExp(${JSON.stringify(pattern)}, ${JSON.stringify(text)})`)).toBe(String(result));
});

test("patterns match as the runtime's do, on the syntax that both share", () => {
  const { pattern } = fc.letrec((tie) => ({
    atom: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("a", "b", ".", "[ab]", "[^a]"),
      tie("pattern").map((p) => `(${p})`),
    ),
    piece: fc.tuple(tie("atom"), fc.constantFrom("", "", "*", "+", "?", "{2}", "{1,2}")).map((parts) => parts.join("")),
    pattern: fc.tuple(fc.array(tie("piece"), { minLength: 1, maxLength: 3 }), fc.constantFrom("", "", "|"))
      .map(([pieces, glue]) => pieces.join(glue)),
  }));
  const subject = fc.string({ unit: fc.constantFrom("a", "b", "c"), maxLength: 6 });
  fc.assert(
    fc.property(pattern, subject, fc.boolean(), (inner, text, isWhole) => {
      const whole = isWhole ? `^(${inner})$` : inner;
      expect(value(`RegExp("${whole}", "${text}")`)).toBe(String(new RegExp(whole).test(text)));
    }),
    { seed: 1, numRuns: 400 },
  );
});

test("any string reads back as it was printed", () => {
  const text = fc.string({ unit: "binary" }).filter((one) => !one.includes("\0"));
  fc.assert(fc.property(text, (one) => JSON.parse(evaluateText(printScalar(one)).json).value === one), { seed: 2 });
});

test("a printed expression means what the original did", () => {
  for (const { expr } of vectors) {
    expect(value(printExpression(parseExpression(new SourceText("vector", expr))))).toBe(value(expr));
  }
});

test("a vector with pieces changed gives a value or a refusal with a place", () => {
  const pieces = vectors.map(({ expr }) => expr.match(/\w+|"[^"]*"|\S/g));
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...new Set(pieces.flat()))), { maxLength: 2 });
  fc.assert(
    fc.property(fc.constantFrom(...pieces), edits, (original, changes) => {
      const text = changes.reduce((all, [at, piece]) => all.with(at % all.length, piece), original).join(" ");
      try {
        expect(JSON.parse(evaluateText(text).json)).toHaveProperty("type");
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        expect(error.message).toMatch(/^expression:\d+:\d+: /);
      }
    }),
    { seed: 3, numRuns: 5000 },
  );
});
