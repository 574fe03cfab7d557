// One seed: a workflow is run again and again through mishaps, then left in peace, and must come out as if nothing
// had happened.
import { causeOf } from "../../../src/base/errors.ts";
import { Job } from "./job.ts";
import { CALM, type Mishaps, randomMishaps } from "./mishaps.ts";
import { type Scenario, TARGETS } from "./scenario.ts";
import { World } from "./world.ts";

const MOST_TROUBLED_RUNS = 5;

export class SeedFailure extends Error {
  constructor(readonly seed: number, cause: unknown, flags = "") {
    super(`seed ${seed}: ${causeOf(cause)}\nReplay it with: bun scripts/simulate.ts ${flags}--seed ${seed}`, { cause });
  }
}

function check(fault: string | undefined): void {
  if (fault) throw new Error(fault);
}

/** All but the tasks that always fail and their descendants. */
function achievable({ tasks }: Scenario): Set<number> {
  const able = new Set<number>();
  tasks.forEach(({ failures, parents }, task) => {
    if (failures < Infinity && parents.every((parent) => able.has(parent))) able.add(task);
  });
  return able;
}

function runOnce(world: World, mishaps: Mishaps): void {
  const { random, scenario, files, disk, trace } = world;
  trace?.(`run: ${JSON.stringify(mishaps)}`);
  const summary = new Job(world, mishaps).run();
  trace?.(`summary: ${JSON.stringify(summary)}`);
  if (mishaps === CALM && summary!.stopReason) {
    throw new Error(`a calm run stops: ${JSON.stringify(summary!.stopReason)}`);
  }
  if (mishaps.losesPower) disk.losePower(scenario.leavesHoles);
  for (const task of files.listedDone()) check(files.faultOfDoneTask(task));
  if (scenario.hasForeignWriter && random.chance(0.5)) files.addForeignLine(random.pick(TARGETS));
}

function live(world: World): void {
  const { random, scenario, attempts, trace } = world;
  trace?.(JSON.stringify({ ...scenario, tasks: undefined, layout: undefined }));
  for (const { host, ...worker } of scenario.layout.workers) trace?.(JSON.stringify([worker, host]));
  for (const task of scenario.tasks) trace?.(JSON.stringify(task));
  for (let runs = random.integer(0, MOST_TROUBLED_RUNS); runs > 0; runs--) runOnce(world, randomMishaps(world));
  // From here on a task fails only if it always does.
  attempts.forEach((count, task) => attempts[task] = count + 1);
  runOnce(world, CALM);
  checkOutcome(world);
}

/** For when nothing is left to run. */
export function checkOutcome({ scenario, files }: World): void {
  const done = files.listedDone();
  const missing = achievable(scenario).symmetricDifference(done);
  if (missing.size > 0) throw new Error(`the wrong tasks are done in the end: see t${[...missing][0]}`);
  check(files.faultOfTargets(done));
}

/** Throws a SeedFailure if drover breaks a promise. `print` gets the story of the seed. Returns the attempts made. */
export function simulate(seed: number, print?: (line: string) => void): number {
  const world = new World(seed, print);
  try {
    live(world);
  } catch (error) {
    throw new SeedFailure(seed, error);
  }
  return world.attempts.reduce((sum, count) => sum + count - 1, 0);
}
