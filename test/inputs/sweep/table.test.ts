import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { mkdirSync, writeFileSync } from "node:fs";
import { tableSource } from "../../../src/inputs/sweep/table.ts";
import { scratch } from "../../support/drover.ts";

function read(content, ...columnsUsed) {
  const source = tableSource(scratch({ "t.csv": content }).path("t.csv"), columnsUsed);
  return [source.names, ...Array.from({ length: source.size }, (_, index) => source.row(index))];
}

test.each([
  "Experiment 3\n\na,b\n1,2\n",
  "Experiment 3,\n,\na,b\n1,2\n",
  "Runs of May, June and July\na;b\n1;2\n",
  "# made by a script\n# second line\na\tb\n1\t2\n",
])("a title is skipped in %j", (content) => {
  for (const used of [["A"], []]) expect(read(content, ...used)).toEqual([["a", "b"], ["1", "2"]]);
});

test("the names that the command uses find the header under any title", () => {
  expect(read("Date,2026-01-05\nBy,lab 2\na,b\n1,2\n", "b")).toEqual([["a", "b"], ["1", "2"]]);
  expect(read("Samples\nname\nice\n", "name")).toEqual([["name"], ["ice"]]);
});

test("commas in a header of semicolons do not make it a table of commas", () => {
  const names = ["a", "b", "mass, kg, dry"];
  expect(read("a;b;mass, kg, dry\n1;2;3,5\n")).toEqual([names, ["1", "2", "3,5"]]);
  expect(read("a;b;mass, kg, dry\n1,5;2;3,5\n", "a")).toEqual([names, ["1,5", "2", "3,5"]]);
});

test("a value that another source names does not move the header", async () => {
  const folder = scratch({ "t.csv": "a,b\ni,2\n3,4\n" });
  const { stdout } = await folder.drover(["sweep", "--table=t.csv", "--range=i=1..1", "--dry-run", "--", "f", "{i}"]);
  expect(stdout).toBe("f 1\nf 1\n");
});

test("a mistyped column is answered with the real names, below a title too", async () => {
  const { stderr } = await scratch({ "t.csv": "Title\na;b\n1;2\n" }).drover([
    "sweep",
    "--table=t.csv",
    "--",
    "f",
    "{c}",
  ]);
  expect(stderr).toContain("the names are 'a', 'b'");
});

test.each([
  "sweep --lines v=values -- touch ran {v}",
  "sweep --each f=flat/*.txt -- touch ran {f}",
  "sweep --each f=deep/**/*.txt -- touch ran {f}",
  "run list",
  "run w.dag",
  "run j.jdl",
])("bytes that are not UTF-8 are named as the cause in `%s`", async (line) => {
  const latin = (text) => Buffer.from(text, "latin1");
  const folder = scratch({
    values: latin("#café\n"),
    list: latin("touch ran café\n"),
    "w.dag": latin("TASK a touch ran café\n"),
    "j.jdl": latin('# café\nExecutable = "/bin/touch";\nArguments = "café";\n'),
    "flat/a.txt": "",
    "deep/a.txt": "",
  });
  mkdirSync(latin(folder.path("deep/café")));
  for (const name of ["flat/café.txt", "deep/café/b.txt"]) writeFileSync(latin(folder.path(name)), "");
  const { code, stderr } = await folder.drover(line.split(" "));
  expect([code, stderr, folder.has("ran")]).toEqual([2, expect.stringContaining("not valid UTF-8"), false]);
  expect(stderr).toContain(line.endsWith("jdl") ? "j.jdl:3:17: " : "caf\ufffd");
});

test("rows of units and totals are tasks, and get a warning", async () => {
  const folder = scratch({ "t.csv": "name,mass\n,[kg]\nice,2\nTotal,2\n" });
  const { stdout, stderr } = await folder.drover(["sweep", "--table=t.csv", "--dry-run", "--", "f", "{mass}"]);
  expect([stdout, stderr]).toEqual([
    "f '[kg]'\nf 2\nf 2\n",
    expect.stringMatching(/t.csv:2: .*units.*\n.*t.csv:4: .*totals/),
  ]);
});
