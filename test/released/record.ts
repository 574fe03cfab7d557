// Makes the fixtures of a release with that release's own executable. Run it once, as root:
//
//   bun test/released/record.ts PATH/TO/drover test/fixtures/release-VERSION
//
// It works in namespaces of its own, as /home/user on a host called node1, so that no fixture names the real machine.
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import { start, until } from "../support/drover.ts";
import { FILES, flagsOf, SCENARIOS, withoutImplied } from "./interface.ts";

const HOME = "/home/user", DROVER = "/home/bin/drover";
const [release, target] = process.argv.slice(2).map((path) => resolve(path));

if (process.pid !== 1) {
  const namespaces = ["--mount", "--uts", "--pid", "--fork", "--mount-proc"];
  const { status } = spawnSync("unshare", [...namespaces, process.execPath, import.meta.path, release, target], {
    stdio: "inherit",
  });
  process.exit(status);
}
execFileSync("sh", ["-c", "hostname node1 && mount -t tmpfs tmpfs /home && mkdir /home/bin"]);
fs.copyFileSync(release, DROVER);
fs.mkdirSync(target, { recursive: true });

const path = (name) => join(HOME, name);
const env = { HOME, DROVER_HOME: path(".home"), PATH: "/usr/bin:/bin" };
for (const name of Object.keys(process.env)) if (name !== "PATH") delete process.env[name];
const run = (argv) => start(argv, { cwd: HOME, env });
const drover = (line) => run([DROVER, ...line.split(" ")]);
const read = (name) => fs.existsSync(path(name)) ? fs.readFileSync(path(name), "utf8") : "";

/** The ids of the other live processes of this namespace whose command line matches. */
function find(pattern) {
  const { stdout } = spawnSync("pgrep", ["-r", "R,S,D", "-f", pattern], { encoding: "utf8" });
  return stdout.split("\n").filter((pid) => Number(pid) > 1);
}

/** It repeats, because drover's background processes start each other again. */
function kill(pattern) {
  for (let pids; (pids = find(pattern)).length > 0;) spawnSync("sh", ["-c", `kill -KILL ${pids.join(" ")}`]);
}

/** From the first process of a namespace, -1 stands for all the others in it. */
const killAll = () => spawnSync("sh", ["-c", "kill -KILL -1"]);

function freshHome(files) {
  killAll();
  fs.rmSync(HOME, { recursive: true, force: true });
  fs.mkdirSync(HOME);
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  return { path, run, read };
}

const write = (name, value) => fs.writeFileSync(join(target, name), `${JSON.stringify(value, null, 1)}\n`);
write("flags.json", await flagsOf(freshHome({}), DROVER));
const outputs = {};
for (const [name, scenario] of Object.entries(SCENARIOS)) {
  const notes = Object.entries(await scenario(freshHome(FILES), DROVER));
  outputs[name] = Object.fromEntries(notes.map(([title, facts]) => [title, withoutImplied(facts)]));
}
write("outputs.json", outputs);

/** Each step notes its name in `ran`. Step b waits while the file `hold` exists. */
const STEP = `#!/bin/sh
echo "$1" >>"$HOME/ran"
while [ "$1" = b ] && [ -e "$HOME/hold" ]; do sleep 0.05; done
cat ./*.in 2>/dev/null
echo "made by $1"
`;

const STEPS = `#!/bin/sh
while step=$("$DROVER_CHKPT" current); do
  "$HOME/step" "$step" >/dev/null
  "$DROVER_CHKPT" append finished "$step"; "$DROVER_CHKPT" next >/dev/null; "$DROVER_CHKPT" save
done
cat ./*.in 2>/dev/null; "$DROVER_CHKPT" get finished
`;

const node = (name, parent, more = `Executable = "step"; Arguments = "${name}";`) =>
  `${name} = [Description = [${more} StdOutput = "${name}.in"; OutputSandbox = "${name}.in";
    InputSandbox = {"step", "steps"${parent ? `, root.nodes.${parent}.description.OutputSandbox[0]` : ""}}]];`;
const chain = (...nodes) => `Type = "DAG"; Dependencies = {{a, b}, {b, c}}; Nodes = [\n${nodes.join("\n")}];\n`;
const checkpointable = (steps) => `JobType = "Checkpointable"; JobSteps = {${steps}}; Executable = "steps";`;

const atStepB = () => until(() => read("ran").includes("b\n"));

async function killAtStepB(line, rescue) {
  const running = drover(line);
  await atStepB();
  await until(() => read(rescue).includes("DONE"));
  running.child.kill("SIGKILL");
  await running;
}

/** Packed, because git would lose the empty folders, the times and the modes. */
async function store(name, files, make) {
  freshHome({ "step": STEP, "steps": STEPS, "hold": "", ...files });
  await make();
  killAll();
  fs.rmSync(path("hold"), { force: true });
  for (const owner of new Bun.Glob("**/*.owner").scanSync({ cwd: HOME, dot: true })) {
    const bootId = fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    fs.writeFileSync(path(owner), read(owner).replace(bootId, bootId.replace(/\w/g, "0")));
  }
  execFileSync("tar", ["-czf", join(target, `${name}.tar.gz`), "--numeric-owner", "-C", HOME, "."]);
}

await store("forwarding", {
  "w.dag": `TASK a -f FD=results sh -c './step a >&$FD'
TASK b -f FD=results sh -c 'test ! -e hold && ./step b >&$FD'
EDGE a b
`,
}, async () => {
  await drover("w.dag");
  fs.rmSync(path("hold"));
  // The kill comes when b's block is in the file and b is not yet recorded as done.
  await run(["strace", "-P", path("results"), "-e", "inject=fdatasync:signal=KILL", DROVER, "w.dag"]);
});

await store("list", { "list.txt": "./step a\n./step b\n./step c\n" }, () => {
  return killAtStepB("run list.txt -j 1", "list.txt.rescue");
});

await store("sweep", {}, () => killAtStepB("sweep --name grid -j 1 --values s=a,b,c -- ./step {s}", "grid.rescue"));

await store(
  "jdl-run",
  { "chain.jdl": chain(node("a"), node("b", "a", checkpointable('"x", "b"')), node("c", "b")) },
  () => {
    return killAtStepB("run chain.jdl", "chain.jdl.rescue");
  },
);

await store("flow", {
  "flow.ts": `import { appendFileSync } from "node:fs";
import { sendable, tasks, workflow } from "drover";

class Point {
  constructor(readonly x: number) {}
}
sendable("Point", Point, { encode: (point) => point.x, decode: (x) => new Point(x) });

const t = tasks(import.meta.url, {
  make(n: number) {
    appendFileSync(process.env.HOME + "/ran", "make\\n");
    return new Map<string, unknown>([["point", new Point(n)], ["big", 2n ** 70n], ["list", new Float64Array([0.5])]]);
  },
  show: (made: Map<string, any>, text: string) =>
    [made.get("point") instanceof Point, made.get("point").x, made.get("big"), made.get("list")[0], text].join(" "),
});

export default workflow("flow", (g) => {
  const made = g.call(t.make, [7], { label: "maker" });
  const a = g.sh('"$HOME/step" a >out', { after: [made] }).file("out");
  const b = g.sh('"$HOME/step" b >out', { files: { "a.in": a } }).file("out");
  return g.call(t.show, [made, b.text()]);
});
`,
}, async () => {
  const running = drover("run flow.ts");
  await atStepB();
  await until(() => read("flow.ts.rescue").split("DONE").length === 3);
  running.child.kill("SIGKILL");
  await running;
});

function haveJobsEnded() {
  const files = new Bun.Glob(".gmJobManager/*/*/status").scanSync({ cwd: HOME, dot: true });
  return [...files].every((file) => read(file).includes(" exited "));
}

const SITE = { ".home/resources.xml": FILES[".home/resources.xml"] };

// Node a is done and fetched. Node b ends on its site after drover's own processes have died, and c was never made.
await store("composite-job", { ...SITE, "chain.jdl": chain(node("a"), node("b", "a"), node("c", "b")) }, async () => {
  await drover("submit chain.jdl --id-file ids");
  await atStepB();
  kill("watch-jobs|drive-job");
  fs.rmSync(path("hold"));
  await until(haveJobsEnded);
});

await store("jobs", {
  ...SITE,
  "steps.jdl": `${checkpointable('"x", "y"')} InputSandbox = "steps"; StdOutput = "out"; OutputSandbox = "out";`,
  "list.txt": "./step a\n",
  "pair.jdl": 'JobType = "Parametric"; Parameters = {2, 3}; Executable = "/bin/echo"; Arguments = "_PARAM_";\n' +
    'StdOutput = "out"; OutputSandbox = "out";\n',
}, async () => {
  for (const what of ["steps.jdl", "list.txt", "pair.jdl"]) {
    await drover(`wait ${(await drover(`submit --id-file ids ${what}`)).stdout.trim()}`);
  }
  // This one ends on its site with nobody watching.
  await drover("submit --id-file ids -- ./step b");
  await atStepB();
  kill("watch-jobs");
  fs.rmSync(path("hold"));
  await until(haveJobsEnded);
});
process.exit(0);
