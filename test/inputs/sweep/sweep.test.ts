import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { parseDag } from "../../../src/inputs/dag/dag.ts";
import { rangeSource } from "../../../src/inputs/sweep/sources.ts";
import { loadSweep } from "../../../src/inputs/sweep/sweep-file.ts";
import { tableSource } from "../../../src/inputs/sweep/table.ts";
import { Template } from "../../../src/inputs/sweep/template.ts";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

const rowsOf = (source) => Array.from({ length: source.size }, (_, index) => source.row(index));
const linesOf = (text) => text.split("\n").slice(0, -1);
const LOG = ["sh", "-c", 'echo "$1" >>log; test "$1" != "$BAD"', "sh"];

test.each([
  ["1..3", "1 2 3"],
  ["2..-1", "2 1 0 -1"],
  ["08..10", "08 09 10"],
  ["0..10..4", "0 4 8"],
  ["9..1..-4", "9 5 1"],
  ["-0.2..0.1..0.1", "-0.2 -0.1 0.0 0.1"],
  ["9007199254740992..9007199254740993", "9007199254740992 9007199254740993"],
])("the range %s", (range, values) => expect(rowsOf(rangeSource("i", range)).join(" ")).toBe(values));

test.each([
  ["a{x}b{X} ${X}", "a{y}b{y} ${X}"],
  ["{y:dir} {y:base} {y:stem}", "d/e f.tar.gz f.tar"],
  ['{{x}} {{print}} {print $1} ${HOME} {} {"k":{x}} a{1,2}', '{x} {print} {print $1} ${HOME} {} {"k":{y}} a{1,2}'],
])("the template %s", (text, filled) => {
  expect(new Template(text, ["x", "y"]).fill(["{y}", "d/e/f.tar.gz"])).toBe(filled);
});

test.each([
  ["commas", 'a,b c\n1,"x, ""y"""\n2,\n'],
  ["a BOM, CRLF and empty rows", '\ufeffa,b c,,\r\n1,"x, ""y""",,\r\n,,,\r\n\r\n2,,,'],
  ["semicolons", 'a;b c\n1;"x, ""y"""\n2;\n'],
  ["a declared delimiter", 'sep=|\r\na|b c\r\n1|"x, ""y"""\r\n2|\r\n'],
  ["tabs in UTF-16", Buffer.from('\ufeffa\tb c\r\n1\t"x, ""y"""\r\n2\t\r\n', "utf16le")],
  ["spaces and an index", ',a, b c\n0, 1 , "x, ""y"""\n1,2,\n'],
])("a table with %s", (_, content) => {
  const source = tableSource(scratch({ "t.csv": content }).path("t.csv"));
  expect([source.names, ...rowsOf(source)]).toEqual([["a", "b c"], ["1", 'x, "y"'], ["2", ""]]);
});

test("sources multiply in the order given", async () => {
  const folder = scratch({ "data/b.fq": "", "data/a.fq": "", "data/c.txt": "", "k.txt": "21\r\n\r\n31\r\n" });
  const sources = ["--each", "file=data/*.fq", "--lines", "k=k.txt", "--values", "m=x"];
  const { stdout } = await folder.drover(["sweep", ...sources, "--dry-run", "--", "count", "{file}", "-k{k}{m}"]);
  expect(linesOf(stdout)).toEqual(
    ["a.fq -k21x", "a.fq -k31x", "b.fq -k21x", "b.fq -k31x"].map((s) => `count data/${s}`),
  );
});

test("values stay text when run, printed as commands and written as a DAG", async () => {
  const values = ["$(touch hacked)", "a b", "a_b", "it's", '"q"', "back\\slash\\", "; {v} *", "é/😀", "x".repeat(300)];
  const folder = scratch({ values: values.join("\n"), "sub dir/keep": "" });
  const sweep = (...flags) =>
    folder.drover([
      ...["sweep", "--lines", "v=values", "--env", "V={v}", "--cwd", "sub dir", ...flags, "--"],
      ...["sh", "-c", 'test -e keep && printf "%s|%s\\n" "$1" "$V"', "sh", "{v}"],
    ]);
  const expected = values.map((value) => `${value}|${value}`).sort();
  expect(linesOf((await sweep("--name", "s")).stdout).sort()).toEqual(expected);
  expect(linesOf((await folder.run(["sh", "-c", (await sweep("--dry-run")).stdout])).stdout).sort()).toEqual(expected);
  folder.write("s.dag", (await sweep("--emit-dag", "--task-memory", "1")).stdout);
  expect(folder.read("s.dag")).toContain(" -m 1 ");
  expect(linesOf((await folder.drover(["s.dag"])).stdout).sort()).toEqual(expected);
  expect(folder.lines("s.dag.rescue").sort()).toEqual(folder.lines("s.rescue").sort());
  expect(folder.has("hacked") || folder.has("sub dir/hacked")).toBe(false);
});

for (const { name, program, launch } of [{ name: "no launcher", program: "sh", launch: () => [] }, ...LAUNCHERS]) {
  needs(program)(`a sweep resumes and grows with ${name}`, async () => {
    const folder = scratch();
    const sweep = (range, env) =>
      folder.run([...launch(3), DROVER, "sweep", "--name=s", `--range=i=${range}`, "--", ...LOG, "{i}"], { env });
    const first = await sweep("2..4", { BAD: "3" });
    expect(first.stderr).toContain("failed: i=3 ");
    expect([first.code, (await sweep("1..5")).code]).toEqual([1, 0]);
    expect(folder.lines("log").sort().join("")).toBe("123345");
  });
}

test("a table's row keeps its id when rows move and notes change", async () => {
  const folder = scratch();
  const sweep = (table) => folder.drover(["sweep", "--name=s", "--table", table, "--", ...LOG, "{sample}"]);
  await sweep(join(ROOT, "examples/sweep/params.csv"));
  folder.write("new.csv", "note,sample\nodd,steam\n,fog\n,ice\n,water\n,ice\n");
  await sweep("new.csv");
  expect(folder.lines("log").sort()).toEqual(["fog", "ice", "ice", "steam", "water"]);
  expect(folder.lines("s.rescue")).toContain("DONE sample=ice@2");
});

test("a sweep without a name resumes only itself, and does not sweep its own files", async () => {
  const folder = scratch({ a: "" });
  const sweep = async (word) => (await folder.drover(["sweep", "--each=f=[as]*", "--", "echo", word])).stdout;
  expect([await sweep("{f}"), await sweep("{f}")]).toEqual(["a\n", ""]);
  expect(await sweep("<{f}>")).toContain("<a>\n");
});

test("the kept sweep has the values of the run, and a stored sample opens", async () => {
  const folder = scratch({ "a.in": "" });
  await folder.drover(["sweep", "--name=s", "--range=i=1..2", "--each=f=*.in", "--", "echo", "{i}", "{f}"]);
  folder.write("b.in", "");
  for (const path of [folder.path("s.drover-sweep"), join(ROOT, "test/fixtures/v1.drover-sweep")]) {
    const { graph, spec } = loadSweep(path).workflow({});
    expect([graph.size, graph.id(1), spec(1).argv]).toEqual([2, "i=2,f=a.in", ["echo", "2", "a.in"]]);
  }
});

test("a large sweep prints its start without building the rest", async () => {
  // Making all 20 million commands takes several times this much CPU time.
  const line = `ulimit -t 5; ${DROVER} sweep --range a=1..4000 --range b=1..5000 --dry-run -- f {a} {b} | head -2`;
  expect(await scratch().run(["bash", "-o", "pipefail", "-c", line])).toMatchObject({
    code: 0,
    stdout: "f 1 1\nf 1 2\n",
  });
});

test("a whole command in quotes is refused with the way to write it", async () => {
  const { code, stderr } = await scratch().drover(["sweep", "--range=i=1..2", "--", "echo {i} > out"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("Leave out the quotes")]);
});

test.each([
  [[], "{i}", /needs values/],
  [["--range=1..3"], "{i}", /--range needs a name/],
  [["--range=i=1-3"], "{i}", /'1-3' is not a range/],
  [["--range=i=1..3..0"], "{i}", /never reaches/],
  [["--range=i=1..3"], "{j}", /nothing gives a value to \{j\}; the names are 'i'/],
  [["--range=i=1..3"], "{}", /as in \{i\}/],
  [["--range=i=1..3", "--values=i=a"], "{i}", /'i' is given twice/],
  [["--range=i=1..100000", "--range=j=1..100000"], "{i}", /at most 20,000,000 tasks/],
  [["--each=f=*.none"], "{f}", /nothing matches/],
  [["--lines=f=absent"], "{f}", /cannot read absent/],
  [["--table=ragged"], "{a}", /ragged:3: the row has 1 cell.*\nragged:4: the row has 3 cells/],
  [["--table=open"], "{a}", /open:\d: Quote Not Closed/],
  [["--table=latin"], "{a}", /latin:2: .*UTF-8/],
])("%j with %s is refused", async (flags, word, message) => {
  const folder = scratch({ ragged: "a,b\n1,2\n3\n4,5,6\n", open: 'a\n"1\n', latin: Buffer.from("a\né\n", "latin1") });
  const { code, stdout, stderr } = await folder.drover(["sweep", ...flags, "--", "echo", word]);
  expect(stderr).toMatch(message);
  expect([code, stdout]).toEqual([2, ""]);
});

test.each([
  ["--each f=a.sh ./b.sh -- cat {f}", /'.\/b.sh' stands before the --/],
  ["--values k=1, 2 -- touch ran {k}", /'2' stands before the --/],
  ["--range i=1..2 -- SEED={i} touch ran", /put --env 'SEED=\{i\}' before/],
  ["--range i=1..2 --stdout out{i} -- touch ran {i}", /--stdout is one file/],
  ["--each f=*.sh --stderr {f:stem}.err -- touch ran {f}", /--stderr is one file/],
])("the slip in `sweep %s` is named, and nothing runs", async (line, message) => {
  const folder = scratch({ "a.sh": "", "b.sh": "#!/bin/sh\ntouch ran\n" });
  const { code, stderr } = await folder.drover(["sweep", ...line.split(" ")]);
  expect([code, stderr, folder.has("ran")]).toEqual([2, expect.stringMatching(message), false]);
});

test.each(["echo {i}", "-- echo {i}", "-- sh -c echo\t$1 -- {i}"])("`sweep %s` runs that command", async (line) => {
  expect((await scratch().drover(["sweep", "--range=i=7..7", ...line.split(" ")])).stdout).toBe("7\n");
});

test("the DAG of a sweep keeps every limit that a TASK line can state", async () => {
  const limits = ["--tries=3", "--timeout=1:30:00", "--task-cpus=2", "--task-memory=1G", "--task-gpus=0.5"];
  const { bytes } = await scratch().drover(["sweep", "--range=i=1..1", ...limits, "--emit-dag", "--", "f", "{i}"]);
  expect(parseDag(bytes, "s.dag").spec(0).options)
    .toMatchObject({ tries: 3, timeout: 5400, cpus: 2, memory: 1024, gpus: 0.5 });
});
