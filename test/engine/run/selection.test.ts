// --only, --rerun and --retry-delay, for each kind of input.
import { describe, expect, test } from "bun:test";
import { scratch } from "../../support/drover.ts";

const NOTE = `#!/bin/sh\necho "$1" >>"$LOG"\n`;
const node = (id) => `${id} = [description = [Executable = "note"; Arguments = "${id}"; InputSandbox = "note"]]`;

/** The chain a, b1, c, and b2 after a. Each task notes its id. */
const GRAPHS = {
  "w.dag": ["a", "b1", "b2", "c"].map((id) => `TASK ${id} ./note ${id}\n`).join("") +
    "EDGE a b1\nEDGE a b2\nEDGE b1 c\n",
  "w.jdl": `[Type = "dag"; nodes = [${["a", "b1", "b2", "c"].map(node).join(";")}];
    dependencies = {{a, b1}, {a, b2}, {b1, c}}]`,
  "w.ts": `import { workflow } from "drover";
    export default workflow("w", async (g) => {
      const note = (id, ...after) => g.sh([process.cwd() + "/note", id], { id, after });
      const a = note("a"), b1 = note("b1", a), b2 = note("b2", a);
      await g.all([b2, note("c", b1)]);
    });`,
};

function runner(files) {
  const folder = scratch({ note: NOTE, ...files });
  return async (...args) => {
    folder.write("log", "");
    const result = await folder.drover(args, { env: { LOG: folder.path("log") } });
    return { ...result, ran: folder.lines("log").sort().join(" ") };
  };
}

describe.each(Object.keys(GRAPHS))("%s", (file) => {
  test("--only runs what a task needs, and --rerun what follows it", async () => {
    const run = runner(GRAPHS);
    expect(await run("run", file, "--only", "b1")).toMatchObject({ code: 0, ran: "a b1" });
    expect(await run("run", file, "--only", "b*")).toMatchObject({ code: 0, ran: "b2" });
    expect(await run("run", file)).toMatchObject({ code: 0, ran: "c" });
    expect(await run("run", file, "--rerun", "b1")).toMatchObject({ code: 0, ran: "b1 c" });
    expect(await run("run", file, "--rerun", "a", "--only", "b2")).toMatchObject({ code: 0, ran: "a b2" });
    expect(await run("run", file)).toMatchObject({ code: 0, ran: "b1 c" });
  });

  test("a name that matches nothing is an error", async () => {
    const { code, stderr } = await runner(GRAPHS)("run", file, "--only", "z*");
    expect(stderr).toContain("--only: no task has the id, label or output 'z*'");
    expect(code).not.toBe(0);
  });
});

test("a list's tasks go by their lines, and a sweep's by their values", async () => {
  const run = runner({ list: "./note x\n./note y\n./note z\n" });
  expect(await run("run", "list", "--only", "./note x", "--only", "* z")).toMatchObject({ code: 0, ran: "x z" });
  const sweep = (...flags) => run("sweep", "--range", "i=8..11", ...flags, "--", "./note", "{i}");
  expect(await sweep("--only", "i=1?")).toMatchObject({ code: 0, ran: "10 11" });
  expect(await sweep("--rerun", "i=10")).toMatchObject({ code: 0, ran: "10 8 9" });
});

test("a workflow runs what it awaits before it adds the node that --only names", async () => {
  const run = runner({
    "w.ts": `import { workflow } from "drover";
      export default workflow("w", async (g) => {
        const note = (id) => g.sh([process.cwd() + "/note", id], { label: id });
        note("aside");
        for (const id of ["first", "second", "third"]) await note(id);
      });`,
  });
  expect(await run("run", "w.ts", "--only", "second")).toMatchObject({ code: 0, ran: "first second" });
});

test("--retry-delay puts time between tries, in which others have the core", async () => {
  const folder = scratch({
    "w.dag": `TASK own -p 2 --retry-delay 0.6s sh -c 'date +%s.%N >>own; exit 1'
TASK usual -p 1 sh -c 'date +%s.%N >>usual; exit 1'`,
  });
  await folder.drover(["w.dag", "-j1", "-t2", "--retry-delay", "0.3s"]);
  const [own, usual] = [folder.lines("own").map(Number), folder.lines("usual").map(Number)];
  expect(own[1] - own[0]).toBeGreaterThan(0.55);
  expect(usual[1] - usual[0]).toBeGreaterThan(0.25);
  expect(usual[0]).toBeLessThan(own[1]);
});
