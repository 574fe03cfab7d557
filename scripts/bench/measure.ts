// Runs contenders in turn, so that the machine's drift hits them alike, and reports medians.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { ROOT } from "../toolchain.ts";

export const DROVER: string = `${ROOT}/dist/drover`;
export const ROUNDS: number = Number(process.env.BENCH_ROUNDS ?? 5);

export function mpich(ranks: number): string[] {
  return ["mpiexec.mpich", "-n", String(ranks)];
}

export function openMpi(ranks: number): string[] {
  return ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", String(ranks)];
}

export interface Contender {
  readonly argv: string[];
  /** Called before each run, outside the timing. */
  prepare?(): void;
}

export interface Cost {
  readonly seconds: number;
  /** Peak resident size, if it was asked for. */
  readonly megabytes: number;
}

export function median(values: number[]): number {
  return values.toSorted((left, right) => left - right)[values.length >> 1]!;
}

/** Makes a new folder the working one for as long as `work` takes. */
export async function inScratchFolder(work: () => void | Promise<void>): Promise<void> {
  const [before, folder] = [process.cwd(), mkdtempSync(join(tmpdir(), "drover-bench-"))];
  process.chdir(folder);
  try {
    await work();
  } finally {
    process.chdir(before);
    rmSync(folder, { recursive: true });
  }
}

/** A run of `file` that knows nothing of earlier ones. `command` ends in the program and its options. */
export function freshRun(command: string[], file: string): Contender {
  const prepare = (): void => ["rescue", "journal"].forEach((ending) => rmSync(`${file}.${ending}`, { force: true }));
  return { argv: [...command, file], prepare };
}

/** Throws unless it succeeds. Returns what it printed. */
export function outputOf(argv: string[]): string {
  const { status, stdout, stderr, error } = spawnSync(argv[0]!, argv.slice(1), { maxBuffer: 1 << 30 });
  if (status !== 0) throw new Error(`${argv.join(" ")} failed: ${error?.message ?? stderr}`);
  return stdout.toString();
}

function costOf({ argv, prepare }: Contender, withMemory: boolean): Cost {
  prepare?.();
  const start = performance.now();
  // A child's peak starts at its parent's size, so a small program must be the parent.
  outputOf(withMemory ? ["time", "-f", "%M", "-o", "peak.txt", ...argv] : argv);
  const seconds = (performance.now() - start) / 1000;
  return { seconds, megabytes: withMemory ? Number(readFileSync("peak.txt", "utf8")) / 1024 : NaN };
}

export function compare<Name extends string>(
  contenders: Record<Name, Contender>,
  { rounds = ROUNDS, withMemory = false } = {},
): Record<Name, Cost> {
  const runs = Object.entries<Contender>(contenders).map(([name, contender]) => ({
    name,
    contender,
    costs: [] as Cost[],
  }));
  for (let round = 0; round < rounds; round++) {
    for (const { contender, costs } of runs) costs.push(costOf(contender, withMemory));
  }
  return Object.fromEntries(runs.map(({ name, costs }) => [name, {
    seconds: median(costs.map((cost) => cost.seconds)),
    megabytes: median(costs.map((cost) => cost.megabytes)),
  }])) as Record<Name, Cost>;
}
