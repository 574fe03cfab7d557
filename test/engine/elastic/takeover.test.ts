import { expect } from "bun:test";
import { DROVER, until } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { codesOf, elasticFolder, elasticTest, gates } from "./support.ts";

const rig = sharedRig({});

const FLOW = `import { workflow } from "drover";
export default workflow("w", async (g) => {
  await g.sh(["true"]);
  await g.all(["a", "b"].map((id) => g.sh(["sh", "-c", 'cd "$0" && ./gate "$1"', process.cwd(), id])));
  return "the result";
});`;
const JDL = `[ Type = "collection"; Nodes = { ${
  ["a", "b"].map((id) =>
    `[ NodeName = "${id}"; Executable = "in-folder"; Arguments = "${id}"; InputSandbox = {"in-folder"}; ]`
  )
} }; ]`;

/** The coordinator goes while it and another process each run one task. */
async function loseCoordinator(folder, args, signal) {
  const first = folder.join("first", args);
  const lost = await folder.taskOf("first");
  const second = folder.join("second", args);
  const kept = await folder.taskOf("second");
  first.child.kill(signal);
  expect((await first).code).toBe(signal === "SIGKILL" ? null : 75);
  const third = folder.join("third", args);
  expect(await folder.taskOf("third")).toBe(lost);
  folder.write("go", "");
  const ends = await Promise.all([second, third]);
  expect(ends.map(({ code }) => code), ends.map(({ stderr }) => stderr).join("")).toEqual([0, 0]);
  expect([folder.startsOf(kept), folder.startsOf(lost)]).toEqual([1, 2]);
  expect(folder.lines("ends").sort()).toEqual(["a", "b"]);
  return ends.map(({ stdout }) => stdout).join("");
}

elasticTest.each([
  ["a DAG", "SIGTERM", ["w.dag"]],
  ["a DAG", "SIGKILL", ["w.dag"]],
  ["a list", "SIGKILL", ["run", "list.txt"]],
  ["a sweep", "SIGTERM", ["sweep", "--values", "id=a,b", "--", "./gate", "{id}"]],
  ["a DAGMan file", "SIGKILL", ["nodes.dag"]],
  ["a DAGMan node with two processes", "SIGTERM", ["processes.dag"]],
  ["a JDL collection", "SIGTERM", ["run", "w.jdl"]],
  ["a TypeScript workflow", "SIGTERM", ["run", "w.ts"]],
  ["a TypeScript workflow", "SIGKILL", ["run", "w.ts"]],
  ["a TypeScript program", "SIGKILL", ["run", "program.ts"]],
])("a task of %s keeps running when the coordinator gets %s", async (_, signal, args) => {
  const files = { "w.dag": gates(["a", "b"]), "list.txt": "./gate a\n./gate b\n", "w.ts": FLOW, "w.jdl": JDL };
  const folder = elasticFolder(files, await rig());
  folder.write("program.ts", 'import flow from "./w.ts";\nconsole.log(await flow.run({ slots: 1 }));\n');
  const description = (queue) => `{\nexecutable = gate\narguments = $(item:$(JOB))\ngetenv = WHO\n${queue}\n}\n`;
  folder.write("nodes.dag", `JOB a ${description("")}JOB b ${description("")}SCRIPT POST ALL_NODES true\n`);
  folder.write("processes.dag", `JOB both ${description("queue in a b")}`);
  folder.write("in-folder", `#!/bin/sh\ncd ${folder.dir} && exec ./gate "$1"\n`);
  const stdout = await loseCoordinator(folder, args, signal);
  if (args[1]?.endsWith(".ts")) expect(stdout).toBe("the result\n");
});

elasticTest("a result that a dead coordinator never recorded is counted once, with all its data", async () => {
  const script = '#!/bin/bash\n./gate "$1"; head -c 300000 /dev/zero | tr "\\0" "$1" >&$OUT; : >sent.$1\n';
  const dag = ["a", "b"].map((id) => `TASK ${id} -f OUT=all ./forward ${id}\n`).join("");
  const folder = elasticFolder({ "w.dag": dag, forward: script }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const second = folder.join("second");
  const kept = await folder.taskOf("second");
  first.child.kill("SIGSTOP");
  folder.write(`go.${kept}`, "");
  await until(() => folder.has(`sent.${kept}`));
  first.child.kill("SIGKILL");
  await first;
  folder.write("go", "");
  expect(await codesOf(second)).toEqual([0]);
  expect(folder.startsOf(kept)).toBe(1);
  expect([...folder.read("all")].sort().join("") === "a".repeat(300000) + "b".repeat(300000)).toBe(true);
});

elasticTest("a lost worker's task uses no try, and a failed task stays failed after a takeover", async () => {
  const dag = `TASK bad -p 9 sh -c 'echo bad x >>starts; false'\n${gates(["a", "b"])}`;
  const folder = elasticFolder({ "w.dag": dag }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const doomed = folder.join("doomed");
  const task = await folder.taskOf("doomed");
  doomed.child.kill("SIGKILL");
  const last = folder.join("last");
  expect(await folder.taskOf("last")).toBe(task);
  first.child.kill();
  await first;
  folder.write("go", "");
  expect(await codesOf(last)).toEqual([1]);
  expect(folder.doneIds()).toEqual(["a", "b"]);
  expect(folder.startsOf("bad")).toBe(1);
});

elasticTest("a task that kills every process that runs it is failed in the end", async () => {
  const kill = "#!/bin/sh\necho killer x >>starts; until [ -e armed ]; do sleep 0.05; done; kill -9 $PPID\n";
  const folder = elasticFolder({ "w.dag": "TASK killer ./kill\n", kill }, await rig());
  const processes = [folder.join("first", ["w.dag", "-v"])];
  await folder.taskOf("x");
  processes.push(...["b", "c", "d", "e"].map((who) => folder.join(who, ["w.dag", "-v"])));
  await until(() =>
    processes[0].stderrSoFar().match(/has joined/g).length === 5 && folder.read("w.dag.journal").includes("killer")
  );
  folder.write("armed", "");
  expect((await codesOf(...processes)).sort()).toEqual([1, 1, null, null, null]);
  expect(folder.startsOf("killer")).toBe(3);
});

elasticTest("a group whose host has gone runs again, whole, on another", async () => {
  const dag = `${gates(["other"], "-p 9")}${gates(["a", "b"], "--group g")}EDGE a b\n`;
  const folder = elasticFolder({ "w.dag": dag, "go.a": "" }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const doomed = folder.join("doomed");
  await until(() => folder.startsOf("b") === 1);
  doomed.child.kill("SIGKILL");
  await doomed;
  folder.write("go", "");
  expect(await codesOf(first)).toEqual([0]);
  expect(folder.lines("starts")).toEqual(["other first", "a doomed", "b doomed", "a first", "b first"]);
});

elasticTest("processes that read one workflow from a pipe share a run, and can coordinate it twice", async () => {
  const dag = `${gates(["hold"], "-p 9")}${gates(["a", "b"], "--group g")}EDGE a b\n`;
  const folder = elasticFolder({ text: dag, "go.a": "" }, await rig());
  const piped = ["bash", "-c", 'exec "$@" < <(cat text)', "bash", DROVER];
  const first = folder.join("first", ["run", "-"], await rig(), piped);
  await folder.taskOf("first");
  const second = folder.join("second", ["run", "-"], await rig(), piped);
  await until(() => folder.startsOf("b") === 1);
  // The group has lost its host, which makes the coordinator begin a new term.
  second.child.kill();
  await second;
  folder.write("go", "");
  const { code, stderr } = await first;
  expect(code, stderr).toBe(0);
  expect(folder.lines("starts").slice(1)).toEqual(["a second", "b second", "a first", "b first"]);
});
