import { expect, test } from "bun:test";
import { flow } from "./support.ts";

test("nodes stand for their values anywhere in the arguments, and among a command's words", async () => {
  const folder = flow(
    `same: (value) => value, Scale: class { constructor(public by, public x) {} run() { return this.by * this.x; } }`,
    `const two = g.call(t.same, [2]), word = g.call(t.same, ["a $b 'c'"]);
     const echoed = g.sh(["sh", "-c", 'printf "%s|" "$@" >out', "-", word, two, 3]).file("out").text();
     return g.call(t.same, [{ list: [two, { deep: g.call(t.Scale, [two, 4]) }], echoed }]);`,
  );
  expect(await folder.result()).toEqual({ list: [2, { deep: 8 }], echoed: "a $b 'c'|2|3|" });
});

test("forks, sweeps and reductions keep their order, and label their nodes", async () => {
  const folder = flow(
    `async slow(text, turns) { while (turns--) await pause(); return text; }, join: (a, b) => "(" + a + b + ")"`,
    `const nested = g.fork("F", ["a", "b"], (text, at) => g.call(t.join, [g.call(t.slow, [text, 5 - 5 * at]), g.fork("G", [], () => 0)]));
     const grid = g.sweep("S", { x: [1, 2], y: ["p", "q"] }, ({ x, y }) => g.call(t.slow, [x + y, 0]));
     const tree = g.reduce([..."abcde"].map((text) => g.call(t.slow, [text, 0])), (a, b) => g.call(t.join, [a, b]));
     return [await nested, await grid, await tree, g.select(/F\\..*/).map((node) => node.label), g.select(/F/).length];`,
  );
  expect(await folder.result()).toEqual([
    ["(a)", "(b)"],
    ["1p", "1q", "2p", "2q"],
    "(((ab)(cd))e)",
    ["F.split(0)", "F.merge(0)", "F.split(1)", "F.merge(1)", "F.end"],
    0,
  ]);
});

test("files, folders and patterns are copied between working folders, and renamed on arrival", async () => {
  const folder = flow(
    `list() { const { folder } = context(); fs.writeFileSync(folder + "/made", "by a function");
       return fs.readdirSync(folder, { recursive: true }).sort(); }`,
    `const maker = g.sh("mkdir d; echo 1 >d/one; touch a.dat 'b [1].dat' c.txt");
     const lister = g.call(t.list, [], { files: {
       "deep/renamed": maker.file("d"), all: maker.file("*.dat"), none: maker.file("*.nothing"),
       maybe: maker.file("absent", { optional: true }), own: "in/x.txt", owns: "i?/*.txt",
     } });
     lister.file("made").saveAs("out/made.txt"); maker.file("*.dat").saveAs("out/data");
     g.sh("echo junk >junk"); g.sh("echo spoilt >d/one", { files: { d: maker.file("d") } });
     return g.all([lister, maker.file("d/one").text()]);`,
    { files: { "in/x.txt": "x" } },
  );
  expect(await folder.result()).toEqual([
    [
      "all",
      "all/a.dat",
      "all/b [1].dat",
      "deep",
      "deep/renamed",
      "deep/renamed/one",
      "made",
      "none",
      "own",
      "owns",
      "owns/x.txt",
    ],
    "1\n",
  ]);
  expect([folder.read("out/made.txt"), folder.has("out/data/b [1].dat")]).toEqual(["by a function", true]);
  expect((await folder.run(["ls", "flow.ts.work"])).stdout).toMatch(/^list-\w+\nmkdir-\w+\n$/);
});

test("a declared output that is absent fails its producer, and a missing input its consumer", async () => {
  const folder = flow(
    ``,
    `const lazy = g.sh("true", { tries: 1 }), needy = g.sh("true", { tries: 1, files: { a: "nowhere" } });
     return Promise.all([lazy.file("out").text(), needy].map((node) => node.then(null, (e) => [e.kind, e.message])));`,
  );
  const { code, stdout } = await folder.go();
  expect([code, JSON.parse(stdout)]).toEqual([1, [
    ["file", expect.stringContaining("did not make its declared output out")],
    ["file", expect.stringContaining("nowhere does not exist")],
  ]]);
});

test("a parent whose file has vanished runs again", async () => {
  const folder = flow(
    ``,
    `const file = g.sh(\`echo made >>\${process.cwd()}/marks; echo 1 >f\`, { id: "maker" }).file("f");
     await g.node("maker"); fs.rmSync("flow.ts.work/maker/f"); return file.text();`,
  );
  expect([await folder.result(), folder.marks()]).toEqual([1, ["made", "made"]]);
});

test("a hard-linked ancestor runs once in each unit, on its thread and in its folder, and is retried with it", async () => {
  const folder = flow(
    `setUp() { mark("set-up"); table = [10, 20]; return "ready"; },
     use(at, word) { if (at === 1 && !has("failed")) { fs.writeFileSync("failed", ""); throw new Error("once"); }
       const found = table[at]; table = undefined; return [found, word, fs.readFileSync(context().folder + "/f", "utf8")]; }`,
    `const setUp = g.call(t.setUp, [], { sameProcess: [g.sh("printf x >>f")] });
     return g.fork("F", [0, 1], (at) => g.call(t.use, [at, setUp], { sameProcess: [setUp] }));`,
    { top: "let table;" },
  );
  expect(await folder.result()).toEqual([[10, "ready", "x"], [20, "ready", "x"]]);
  expect(folder.marks()).toHaveLength(3);
  await folder.result();
  expect(folder.marks()).toHaveLength(3);
});

test("status links order nodes, also when added later, and a shared folder outlives its nodes", async () => {
  const folder = flow(
    ``,
    `const add = (word, options) => g.sh("echo $WORD >>log", { sharedFolder: "s", env: { WORD: word }, ...options });
     const last = add("c", { label: "last" }), first = add("a");
     last.after([add("b", { after: [first] })]);
     const ends = [g.select("roots").length, g.select("leaves")[0].label];
     return [ends, await last.file("log").text()];`,
  );
  expect(await folder.result()).toEqual([[1, "last"], "a\nb\nc\n"]);
  expect((await folder.go()).stderr).toContain("4 done (4 earlier)");
});

test("the same call made twice is two nodes, and ids do not depend on the order of the calls", async () => {
  const folder = flow(
    `random: (_) => Math.random()`,
    `const nodes = args.map((word) => g.call(t.random, [word])); return Object.fromEntries(await Promise.all(nodes.map(async (n) => [n.id, await n])));`,
  );
  const first = await folder.result("a", "b", "a");
  expect(new Set(Object.values(first)).size).toBe(3);
  expect(await folder.result("b", "a", "a")).toEqual(first);
});

test("what functions print is their node's output", async () => {
  const folder = flow(
    `talk() { console.log("a %d", 1, { b: 2 }); process.stdout.write("x".repeat(200000) + "\\n"); console.error("oh"); }`,
    `g.call(t.talk, []);`,
    { top: `console.log("top");` },
  );
  const { stdout } = await folder.go("-o", "out", "-e", "err");
  expect([stdout, folder.read("err")]).toEqual(["top\n", "oh\n"]);
  expect(folder.read("out")).toBe(`a 1 { b: 2 }\n${"x".repeat(200000)}\n`);
});
