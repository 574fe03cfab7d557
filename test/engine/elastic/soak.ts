// Puts real elastic runs through seeded faults, one workflow after another, on nodes in private network namespaces.
// It needs root. The seed chooses the workflows and the faults; the timing is the machine's.
import { Command } from "commander";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { currentTime } from "../../../src/base/clock.ts";
import { printLine } from "../../../src/base/print.ts";
import { counted, formatDuration } from "../../../src/base/units.ts";
import { duration, integer } from "../../../src/cli/arguments.ts";
import { Random } from "../simulation/random.ts";
import { DROVER, sleep } from "../../support/drover.ts";
import { startNodes } from "../../support/nodes.ts";

const NODE_COUNT = 4;
const TASKS = 150;
/** After this long a workflow is left in peace, and after the second it counts as stuck. */
const TROUBLED_SECONDS = 120;
const STUCK_SECONDS = 600;
const FAULTS = ["TERM", "KILL", "freeze", "cut", "kill-all"] as const;
/** A task fails unless its parents have run, and forwards one line. */
const TASK_SCRIPT =
  "id=$1; time=$2; shift 2; for p; do test -e ran.$p || exit 9; done; sleep $time; echo $id >&$OUT; : >ran.$id";

type Process = Promise<{ code: number | null; stderr: string }> & {
  signal(name: string): Promise<void>;
  isOver(): boolean;
};

const { seed, time, program } = new Command("bun test/engine/elastic/soak.ts")
  .option("--seed <n>", "chooses the workflows and faults", integer(0), 1)
  .option("--time <duration>", "start no workflow after this long", duration, 3600)
  .option("--program <file>", "the drover to run", DROVER)
  .parse().opts<{ seed: number; time: number; program: string }>();
const random = new Random(seed);
const { nodes, stop } = await startNodes(NODE_COUNT);
const faultCounts = new Map<string, number>();

function writeWorkflow(folder: string): void {
  const lines = Array.from({ length: TASKS }, (_, task) => {
    const parents = task > 20 && random.chance(0.5) ? [`t${random.integer(0, task - 1)}`] : [];
    const command = `/bin/bash task.sh t${task} ${random.magnitude(0.1, 12).toFixed(2)} ${parents}`;
    return [`TASK t${task} -f OUT=all.txt ${command}`, ...parents.map((parent) => `EDGE ${parent} t${task}`)].join(
      "\n",
    );
  });
  writeFileSync(join(folder, "w.dag"), `${lines.join("\n")}\n`);
  writeFileSync(join(folder, "task.sh"), TASK_SCRIPT);
}

function ownerOf(folder: string): string | undefined {
  try {
    return JSON.parse(readFileSync(join(folder, "w.dag.owner"), "utf8")).host;
  } catch {
    // There is none just now.
  }
}

/** Returns when the fault is over. Half of them befall the coordinator. */
async function befall(folder: string, processes: readonly Process[]): Promise<void> {
  const [fault, seconds, wantsOwner] = [random.pick(FAULTS), random.magnitude(1, 25), random.chance(0.5)];
  const [anyone, owner] = [random.integer(0, NODE_COUNT - 1), nodes.findIndex(({ name }) => name === ownerOf(folder))];
  const at = wantsOwner && owner >= 0 ? owner : anyone, victim = processes[at]!;
  if (fault === "kill-all" && seconds < 10) return;
  const name = at === owner && fault !== "kill-all" ? `${fault} of the coordinator` : fault;
  faultCounts.set(name, (faultCounts.get(name) ?? 0) + 1);
  appendFileSync(join(folder, "story.txt"), `${new Date().toISOString()} ${name}: node${at + 1}, ${seconds}s\n`);
  if (fault === "kill-all") return void await Promise.all(processes.map((each) => each.signal("KILL")));
  if (fault === "TERM" || fault === "KILL") return await victim.signal(fault);
  await (fault === "cut" ? nodes[at]!.setConnected(false) : victim.signal("STOP"));
  await sleep(seconds);
  await (fault === "cut" ? nodes[at]!.setConnected(true) : victim.signal("CONT"));
}

function findFault(folder: string): string | undefined {
  const expected = Array.from({ length: TASKS }, (_, task) => `t${task}`).sort().join();
  const listed = (file: string): string => readFileSync(join(folder, file), "utf8").match(/t\d+/g)!.sort().join();
  if (listed("w.dag.rescue") !== expected) return "the rescue file does not list each task once";
  return listed("all.txt") === expected ? undefined : "the forwarded data does not have each line once";
}

/** Returns what went wrong, if anything. */
async function runWorkflow(folder: string): Promise<string | undefined> {
  // Losses must not fail a task here, however many there are.
  const argv = [
    resolve(program),
    "--elastic",
    "-v",
    "-j3",
    "--host-cpus=3",
    "--rank-timeout=6s",
    "--tries=99",
    "w.dag",
  ];
  let isDone = false, fault: string | undefined;
  const launch = (at: number): Process => {
    const running: Process = nodes[at]!.run(argv, { cwd: folder, seconds: STUCK_SECONDS });
    running.then(({ code, stderr }) => {
      appendFileSync(join(folder, "story.txt"), `${new Date().toISOString()} node${at + 1} exits ${code}:\n${stderr}`);
      isDone ||= code === 0;
      const isUnexplained = code === 2 || (code === 1 && !/cannot reach|unshare/.test(stderr));
      if (isUnexplained || stderr.includes("exit 9")) fault ??= `a process on node${at + 1} exits ${code}`;
    });
    return running;
  };
  const start = currentTime(), processes = nodes.map((_, at) => launch(at)), faults: Promise<void>[] = [];
  while (!isDone && !fault) {
    await sleep(random.magnitude(1, 12));
    if (currentTime() > start + STUCK_SECONDS) fault = "the run is stuck";
    if (isDone || fault) break;
    processes.forEach((each, at) => each.isOver() && (processes[at] = launch(at)));
    if (currentTime() < start + TROUBLED_SECONDS) faults.push(befall(folder, [...processes]));
  }
  await Promise.all(faults);
  if (fault) await Promise.all(processes.map((each) => each.signal("KILL")));
  const ends = await Promise.all(processes);
  return fault ??
    (ends.some(({ code }) => code === null) && currentTime() > start + STUCK_SECONDS
      ? "a process never exits"
      : findFault(folder));
}

let [workflows, failures] = [0, 0];
while (process.uptime() < time) {
  const folder = mkdtempSync(join(tmpdir(), "drover-soak-"));
  writeWorkflow(folder);
  const fault = await runWorkflow(folder);
  printLine(
    `${formatDuration(process.uptime())}: workflow ${++workflows} ${
      fault ? `FAILS: ${fault}; see ${folder}` : "is right"
    }`,
  );
  if (fault) failures++;
  else rmSync(folder, { recursive: true });
}
await stop();
printLine(`faults: ${Array.from(faultCounts, ([name, count]) => `${count} ${name}`).sort().join(", ")}`);
printLine(`seed ${seed}: ${counted(workflows, "workflow")}, ${counted(failures, "failure")}`);
process.exitCode = failures > 0 ? 1 : 0;
