// What a script can see of drover: flags, exit codes and machine-readable output. record.ts notes these for a release,
// and the tests take the same notes of this build.
import { symlinkSync } from "node:fs";
import { until } from "../support/drover.ts";

/** Every command's flags, as in `run -t <>` for one that takes a value and `run --quiet` for one that does not. */
export async function flagsOf(folder, drover) {
  const flags = [];
  async function read(name, argv) {
    const { stdout, stderr } = await folder.run([...argv, "--help"]), help = stdout + stderr;
    flags.push(name);
    for (const [, short, long, value] of help.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)( <)?/gm)) {
      for (const flag of [short, long]) if (flag) flags.push(`${name} ${flag}${value ? " <>" : ""}`);
    }
    if (!/^Usage: .*\[command\]/.test(help)) return;
    const commands = help.split("\nExample")[0].matchAll(/^ {2}(?!help)([a-z][\w-]*) /gm);
    for (const [, command] of commands) await read(`${name} ${command}`, [...argv, command]);
  }
  symlinkSync(drover, folder.path("pegasus-mpi-cluster"));
  await read("drover", [drover]);
  await read("pegasus-mpi-cluster", [folder.path("pegasus-mpi-cluster")]);
  return flags;
}

/** Keys whose values a script compares with a literal. */
const SPELLED = /\.(state|outcome|kind|type|ph|stage)$/;

/** Each key with its type, as in `.hosts[].name: string`. A null fixes the key but not its type. */
function shapeOf(value, path = "") {
  if (value === null) return [path];
  if (Array.isArray(value)) return [path, `${path}: array`, ...value.flatMap((item) => shapeOf(item, `${path}[]`))];
  if (typeof value !== "object") return [path, `${path}: ${SPELLED.test(path) ? `"${value}"` : typeof value}`];
  return [path, ...Object.entries(value).flatMap(([key, item]) => shapeOf(item, `${path}.${key}`))];
}

/** Leaves out the bare path of a key whose type is known, since the typed entry implies it. */
export function withoutImplied(facts) {
  return facts.filter((fact) => !facts.some((other) => other.startsWith(`${fact}: `) || other.startsWith(`${fact}.`)));
}

export const FILES = {
  ".home/resources.xml": `<flowgraph><scheduler><resource name="here"><session type="unix"/>
    <job_manager type="bsh"><wait_delay>100</wait_delay></job_manager></resource></scheduler></flowgraph>`,
  "w.dag": `TASK ok sh -c 'echo out; echo err >&2'
TASK bad -t 2 sh -c 'echo oops >&2; exit 3'
TASK slow --timeout 0.1s sleep 60
TASK child true
EDGE ok bad
EDGE bad child
`,
  "held.dag": "TASK held sleep 60\nTASK later true\nEDGE held later\n",
  "cycle.dag": "TASK a true\nEDGE a a\n",
  "list.txt": "echo one\necho two\n",
  "flow.ts": `import { workflow } from "drover";
export default workflow("flow", (g) => void g.sh("echo b", { id: "b", after: [g.sh("echo a", { id: "a" })] }));`,
  "job.jdl": 'Executable = "/bin/echo"; StdOutput = "out"; OutputSandbox = "out"; JobName = "one";',
  "nowhere.jdl": 'Executable = "/bin/true"; Requirements = false;',
  "dag.jdl": `Type = "DAG"; Dependencies = {{a, b}, {b, c}}; Nodes = [
    a = [Description = [Executable = "/bin/true"]];
    b = [Description = [Executable = "/bin/false"]];
    c = [Description = [Executable = "/bin/true"]]];`,
};

/** `note(title, line)` runs a line, keeps its exit code and the shape of its JSON, and gives its result. */
function notebook(folder, drover) {
  const notes = {};
  const run = (line) => folder.run([drover, ...line.split(" ")]);
  async function note(title, line = title) {
    const result = await run(line);
    const shape = line.includes("--json") || line.includes("trace") ? shapeOf(JSON.parse(result.stdout)) : [];
    notes[title] = [`exit ${result.code}`, ...new Set(shape.filter(Boolean))];
    return result;
  }
  return { notes, note, run };
}

export const SCENARIOS = {
  async "a run that ends"(folder, drover) {
    const { notes, note } = notebook(folder, drover);
    for (const line of ["check w.dag --json", "check cycle.dag", "cycle.dag", "run absent.dag"]) await note(line);
    await note("plan w.dag --nodes 1,2 --task-runtime 1m --json");
    await note("status before the run", "status w.dag --json");
    await note("w.dag --summary summary.json -o out -e err");
    notes["summary.json"] = [...new Set(shapeOf(JSON.parse(folder.read("summary.json"))).filter(Boolean))];
    await note("status w.dag --json");
    await note("status w.dag --watch --json");
    for (const id of ["ok", "bad", "slow", "child"]) await note(`status w.dag --task ${id} --json`);
    for (const what of ["ok", "bad --attempt 1", "--failed"]) await note(`logs w.dag ${what} --json`);
    for (const line of ["logs w.dag absent", "status absent.dag", "graph w.dag", "report w.dag"]) await note(line);
    await note("report w.dag --json");
    await note("report w.dag --format trace");
    const { stdout } = await note("report w.dag --format csv");
    notes["CSV columns"] = stdout.split(/\r?\n/)[0].split(",").map((name, at) => `${at + 1} ${name}`);
    for (const line of ["--version", "run --no-such-flag", "man", "completion bash", "completion zsh"]) {
      await note(line);
    }
    await note("doctor --json");
    // Which findings there are, and so the exit code, depends on the machine.
    notes["doctor --json"] = notes["doctor --json"].filter((fact) => /^\.\w+$/.test(fact));
    return notes;
  },

  async "a run that is stopped"(folder, drover) {
    const { notes, note, run } = notebook(folder, drover), running = run("held.dag");
    await until(async () => JSON.parse((await run("status held.dag --json")).stdout).running === 1);
    await note("status while it runs", "status held.dag --json");
    for (const id of ["held", "later"]) await note(`status held.dag --task ${id} --json`);
    await note("a second run", "held.dag");
    running.child.kill("SIGTERM");
    notes["the stopped run"] = [`exit ${(await running).code}`];
    await note("status held.dag --json");
    await note("the stopped task", "status held.dag --task held --json");
    return notes;
  },

  async "the other inputs"(folder, drover) {
    const { notes, note } = notebook(folder, drover);
    for (const file of ["list.txt", "flow.ts", "job.jdl", "dag.jdl"]) {
      for (const line of [`check ${file} --json`, `run ${file}`, `status ${file} --json`]) await note(line);
    }
    await note("sweep --name grid --range i=1..2 -- echo {i}");
    await note("status grid --json");
    await note("logs grid i=1 --json");
    await note("logs flow.ts a --json");
    return notes;
  },

  async "jobs"(folder, drover) {
    const { notes, note, run } = notebook(folder, drover);
    for (const line of ["sites --json", "list-match job.jdl --json", "list-match nowhere.jdl --json"]) await note(line);
    for (const line of ["list-match dag.jdl --rank --json", "eval 1+2 --json", 'eval {"a"} --json']) await note(line);
    for (const line of ["submit absent.jdl", "status job-0000000000", "wait job-0000000000"]) await note(line);
    await note(
      "submit list.txt --dry-run --slots 1 --host-cpus 1 --host-memory 1G --host-gpus 0 --task-cpus 1 " +
        "--task-memory 1M --task-gpus 0 --strict-limits --set-affinity --tries 1 --max-failures 1 --timeout 1m " +
        "--max-wall-time 1 --stop-signal TERM --grace 1s --name n --rescue r --skip-rescue --rerun-changed --nolock " +
        "--stdout o --stderr e --maxfds 9 --summary s --no-progress --verbose --host-script true " +
        "--host-script-timeout 1s --mpi-lib m --task-launcher l --rank-timeout 30s --no-sleep-on-recv",
    );
    for (const what of ["job.jdl", "list.txt", "-- false"]) {
      const id = (await note(`submit ${what}`)).stdout.trim();
      for (const command of ["wait", "status", "output"]) {
        await note(`${command} of ${what}`, `${command} ${id} --json`);
      }
      await note(`status after output of ${what}`, `status ${id} --json`);
    }
    const id = (await note("submit --id-file ids -- sleep 60")).stdout.trim();
    await until(async () => JSON.parse((await run(`status ${id} --json`)).stdout).state === "Running");
    await note("wait in vain", `wait ${id} --timeout 0.1s`);
    await note("status of a running job", `status ${id} --json`);
    await note("cancel", `cancel ${id} --json`);
    for (const line of ["wait --id-file ids --json", "status --id-file ids --json", "status --json"]) await note(line);
    await note("status of two jobs", `status ${id} ${(await run("submit -- true")).stdout.trim()} --json`);
    // The second job may be in any state by now.
    notes["status of two jobs"] = notes["status of two jobs"].filter((fact) => /^(exit|: array|\[\]\.\w+$)/.test(fact));
    return notes;
  },

  async "a job with nodes"(folder, drover) {
    const { notes, note } = notebook(folder, drover), id = (await note("submit dag.jdl")).stdout.trim();
    for (const command of ["wait", "status"]) {
      for (const node of ["", ".a", ".b", ".c"]) await note(`${command} ID${node}`, `${command} ${id}${node} --json`);
    }
    await note("output ID", `output ${id} --json`);
    return notes;
  },
};
