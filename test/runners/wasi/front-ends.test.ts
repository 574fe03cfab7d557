// Runs the examples of docs/wasi.md, which cover every kind of workflow.
import { beforeAll, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { inModes } from "../../engine/run/modes.ts";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

const EXAMPLES = `${ROOT}/examples/wasi`;
const files = Object.fromEntries(readdirSync(EXAMPLES).map((name) => [name, readFileSync(`${EXAMPLES}/${name}`)]));
const sorted = (text) => text.trim().split("\n").sort();

/** The words after `drover`, and a check of the outcome. */
const KINDS = {
  "a DAG": [["run", "count.dag"], (folder, stdout) => {
    expect([stdout, sorted(folder.read("counts.txt"))]).toEqual(["sheep 1\n", ["dog 1", "sheep 3"]]);
  }],
  "a command list": [["run", "count.txt"], (folder, stdout) => {
    expect([stdout, folder.read("dogs.txt")]).toEqual(["sheep 3\n", "dog 1\n"]);
  }],
  "a sweep": [
    "sweep --values w=sheep,dog --each f=flock.* --input {f} -- ./count.wasm {w} {f}".split(" "),
    (_, stdout) => expect(sorted(stdout)).toEqual(["dog 1", "sheep 3"]),
  ],
  "a sweep that names its files": [
    "sweep --each f=flock.* --reads {f} -- ./count.wasm dog {f}".split(" "),
    (_, stdout) => expect(stdout).toBe("dog 1\n"),
  ],
  "a JDL job": [["run", "count.jdl"], (folder) => expect(folder.read("count.jdl.output/sheep.txt")).toBe("sheep 3\n")],
  "a TypeScript workflow": [["run", "flow.ts"], (_, stdout) => expect(stdout).toBe("sheep 3\n")],
};

beforeAll(() => {
  const [, flags] = /npx asc (.*)/.exec(readFileSync(`${ROOT}/docs/wasi.md`, "utf8"));
  const output = `${ROOT}/dist/count.wasm`;
  const words = flags.replace("count.wasm", output).split(" ");
  expect(Bun.spawnSync([`${ROOT}/node_modules/.bin/asc`, ...words], { cwd: EXAMPLES }).exitCode).toBe(0);
  files["count.wasm"] = readFileSync(output);
}, 60_000);

const MPICH = { name: "under MPICH", test: needs("mpiexec.mpich"), command: [...mpich(3), DROVER] };
const DENO = {
  name: "under Deno",
  test,
  command: [`${ROOT}/node_modules/.bin/deno`, "run", "-A", "--config", `${ROOT}/deno.json`, `${ROOT}/src/main.ts`],
};

for (const [kind, [words, check]] of Object.entries(KINDS)) {
  const runAndCheck = async (command) => {
    const folder = scratch(files);
    const { code, stdout, stderr } = await folder.run([...command, ...words]);
    expect(code, stderr).toBe(0);
    check(folder, stdout);
    return folder;
  };
  inModes(`${kind} runs modules`, [MPICH, DENO], runAndCheck);

  needs("strace")(`${kind} of modules starts no process`, async () => {
    const folder = await runAndCheck([
      "strace",
      "-f",
      "-o",
      "trace",
      "-e",
      "trace=execve,fork,vfork,clone,clone3",
      DROVER,
    ]);
    const calls = folder.lines("trace").filter((line) => /^\d+ +\w+\(/.test(line));
    expect(calls.filter((line) => !line.includes("CLONE_THREAD"))).toEqual([expect.stringContaining(DROVER)]);
  });
}

test("a list's line may set variables and redirect, and one that needs a shell is refused", async () => {
  const folder = scratch({
    ...files,
    "a b": "x x",
    "good": `A='1 2' --input='a b' "./count.wasm" x 'a b' >'o 1' 2>e <flock.txt\ncp count.wasm copy.wasm`,
  });
  const { code, stderr } = await folder.drover(["run", "good"]);
  expect([code, folder.read("o 1"), folder.read("e"), folder.has("copy.wasm")], stderr).toEqual([0, "x 2\n", "", true]);
  for (const rest of ["| wc", "$HOME", "*.txt", ">> log", "2>&1", "1> log", "; true", "'open", ">"]) {
    folder.write("bad", `true\n./count.wasm x ${rest}`);
    const { code, stderr } = await folder.drover(["check", "bad"]);
    expect([code, stderr], rest).toEqual([2, expect.stringContaining("bad:2: no shell reads")]);
  }
});

test("a JDL module that would need a shell is told so", async () => {
  for (const attribute of [`Arguments = "a | b"`, `Prologue = "/bin/true"`]) {
    const folder = scratch({
      ...files,
      "j.jdl": `[Executable = "count.wasm"; InputSandbox = "count.wasm"; ${attribute}]`,
    });
    const { code, stderr } = await folder.drover(["run", "j.jdl"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("WASI module")]);
  }
});
