import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import process from "node:process";
import { ROOT, scratch } from "../support/drover.ts";

/** Runs w.dag, whose tasks state the files that files.json gives for their ids. */
const RUN = `
import { loadDag } from "${ROOT}/src/inputs/dag/dag.ts";
import { DEFAULT_OPTIONS } from "${ROOT}/src/engine/run/options.ts";
import { runWorkflow } from "${ROOT}/src/api/run.ts";
import { exitCodeOf } from "${ROOT}/src/engine/run/exit-code.ts";
import files from "./files.json";
const load = (defaults) => {
  const dag = loadDag("w.dag", defaults);
  const spec = (task) => {
    const { argv, options } = dag.spec(task);
    return { argv, options: { ...options, files: { scratch: "scratch", ...files[dag.graph.id(task)] } } };
  };
  return { graph: dag.graph, spec };
};
process.exit(exitCodeOf(await runWorkflow({ name: "w.dag", source: { kind: "dag", path: "w.dag" }, load }, DEFAULT_OPTIONS)));`;

async function staged(dag, files, others = {}) {
  const folder = scratch({ "run.ts": RUN, "w.dag": dag, "files.json": JSON.stringify(files), ...others });
  return { folder, ...await folder.run([process.execPath, "run.ts"]) };
}

test("inputs arrive as folders, contents and programs, and new or named files come back", async () => {
  const program = `#!/bin/sh
find . -type f | sort; cat; [ "$HERE" = "$PWD" ] || exit 1
echo more >>b; echo new >new; echo x >"$(printf 'caf\\351')"; echo far >far; mkdir sub; echo deep >sub/deep\n`;
  const inputs = [{ from: "prog", to: "./", isExecutable: true }, { from: "d", to: "./" }, { from: "e/", to: "." }];
  const { folder, code, stderr } = await staged("TASK new ./prog\nTASK named ./prog\n", {
    new: {
      ...{ inputs, folderVariables: ["HERE"], stdin: "typed", stdout: "said" },
      ...{ newFilesTo: "back", remaps: { far: "else/where" } },
    },
    named: {
      ...{ inputs, folderVariables: ["HERE"], remaps: { "named/new": "/dev/null" } },
      outputs: [{ from: "sub/", to: "named" }, { from: "sub", to: "named/" }, { from: "new", to: "named/" }],
    },
  }, { prog: new TextEncoder().encode(program), "d/s/a": "", "e/b": "", "e/c": "", typed: "hello\n" });
  expect(code, stderr).toBe(0);
  expect(folder.read("said")).toBe("./b\n./c\n./d/s/a\n./prog\nhello\n");
  expect(readdirSync(folder.path("back"), "latin1").sort()).toEqual(["b", "caf\xe9", "new"]);
  expect(folder.read("else/where")).toBe("far\n");
  expect(readdirSync(folder.path("named"), { recursive: true }).sort()).toEqual(["deep", "sub", "sub/deep"]);
  expect(readdirSync(folder.path("scratch"))).toEqual([]);
});

test("a missing input or output fails the task, and what could not be delivered is kept", async () => {
  const dag = "TASK in touch ran\nTASK out true\nTASK stuck sh -c 'echo dear >result'\n";
  const { folder, code, stderr } = await staged(`TASK link ln -s . self\n${dag}`, {
    in: { inputs: [{ from: "absent", to: "./" }] },
    out: { outputs: [{ from: "maybe", to: "./", isOptional: true }, { from: "never", to: "./" }] },
    stuck: { outputs: [{ from: "result", to: "w.dag/" }] },
    link: { outputs: [{ from: "self", to: "./" }] },
  });
  expect(code).toBe(1);
  expect(stderr).toContain("its input absent does not exist");
  expect(stderr).toContain("it did not make its declared output never");
  expect(stderr).toContain("it is a link to a folder that holds it");
  const kept = /w\.dag\/result: .*; its folder is kept: \S*(scratch\/task-\w+)/.exec(stderr)[1];
  expect(folder.read(`${kept}/result`)).toBe("dear\n");
});

test("a task with no scratch folder gets its streams and variables where it is", async () => {
  const { folder, code, stderr } = await staged(`TASK a sh -c 'cat; echo "$HERE" >&2'\nTASK b cat\n`, {
    a: { scratch: null, stdin: "typed", stdout: "both", stderr: "./both", folderVariables: ["HERE"] },
    b: { scratch: null, stdin: "absent" },
  }, { typed: "hello\n" });
  expect(code).toBe(1);
  expect(folder.read("both")).toBe(`hello\n${folder.path("both").replace(/\/both$/, "")}\n`);
  expect(stderr).toContain("cannot read absent");
});
