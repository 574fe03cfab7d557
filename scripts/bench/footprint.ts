// What ranks take from the tasks beside them: CPU time while they wait, and memory.
import { writeFileSync } from "node:fs";
import { DROVER, freshRun, median, mpich, openMpi, outputOf } from "./measure.ts";
import { printResults } from "./results.ts";
import { independent, writeDag } from "./workloads.ts";

const LAUNCHERS = { "MPICH": mpich, "Open MPI": openMpi };
const WAIT_SECONDS = 5;
const WAKINGS = 11;

function runFresh(command: string[], file: string): string {
  const { argv, prepare } = freshRun(command, file);
  prepare!();
  return outputOf(argv);
}

/** The share of a core that the busiest rank takes while one long task runs. The task itself does the measuring. */
function idleShare(launcher: string[]): number {
  const script = `ranks=$(pgrep -P "$(ps -o ppid= -p $PPID | tr -d ' ')")
sample() { for rank in $ranks; do cat /proc/$rank/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f ", sum }'; done; echo; }
sleep 2; sample; sleep ${WAIT_SECONDS}; sample`;
  writeFileSync("watch.sh", script);
  writeFileSync("idle.dag", "TASK watch sh watch.sh\n");
  const samples = runFresh([...launcher, DROVER], "idle.dag").trim().split("\n");
  const [before, after] = samples.map((line) => line.trim().split(" ").map(Number));
  return Math.max(...after!.map((nanoseconds, rank) => nanoseconds - before![rank]!)) / 1e9 / WAIT_SECONDS;
}

/** From the end of a long task to the start of the later of its two children, which go to two ranks. */
function wakingSeconds(launcher: string[]): number[] {
  const stages = Array.from({ length: WAKINGS }, (_, stage) => [
    `TASK long${stage} sh -c "sleep 0.${500 + 37 * stage}; exec date +%s.%N"`,
    ...["a", "b"].flatMap((child) => [
      `TASK ${child}${stage} sh -c "date +%s.%N; sleep 0.2"`,
      `EDGE long${stage} ${child}${stage}`,
      ...stage + 1 < WAKINGS ? [`EDGE ${child}${stage} long${stage + 1}`] : [],
    ]),
  ]);
  writeFileSync("wake.dag", `${stages.flat().join("\n")}\n`);
  const times = runFresh([...launcher, DROVER, "--host-cpus", "2"], "wake.dag").trim().split("\n").map(Number);
  return stages.map((_, stage) => Math.max(times[3 * stage + 1]!, times[3 * stage + 2]!) - times[3 * stage]!);
}

export function idle(): void {
  const rows = Object.entries(LAUNCHERS).map(([name, launch]) => {
    const delays = wakingSeconds(launch(3));
    const milliseconds = [median(delays), Math.max(...delays)].map((delay) => `${(1000 * delay).toFixed(0)} ms`);
    return [name, `${(100 * idleShare(launch(3))).toFixed(1)}%`, ...milliseconds];
  });
  printResults("Ranks waiting on long tasks", [
    ["", "busiest rank", "next start, median", "worst"],
    ...rows,
    ["target", "2%", "20 ms", ""],
  ]);
}

/** The last task reads the memory of the rank that started it. */
export function workerMemory([count = "1000000"]: string[]): void {
  const tasks = Number(count);
  const probe = `-p -1 sh -c "grep ^Private_ /proc/$PPID/smaps_rollup"`;
  writeDag("many.dag", independent(tasks + 1), (task) => task < tasks ? "/bin/true" : probe);
  const sizes = runFresh([...mpich(3), DROVER, "--host-cpus", "2"], "many.dag").match(/\d+/g)!;
  const megabytes = sizes.reduce((sum, kilobytes) => sum + Number(kilobytes), 0) / 1024;
  printResults(`A worker after ${count} /bin/true under mpiexec.mpich -n 3`, [
    ["private pages", "target"],
    [`${megabytes.toFixed(1)} MB`, "30 MB"],
  ]);
}
