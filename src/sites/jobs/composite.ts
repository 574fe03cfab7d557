// A job with nodes: what is stored for it, and how its state follows theirs. It is never on a site itself.
// A process of its own, the driver, makes each node a job once the node's parents have succeeded.
import { createHash } from "node:crypto";
import { trying } from "../../base/errors.ts";
import { counted, formatCount } from "../../base/units.ts";
import type { JobPlan, PlanSnapshot } from "../../languages/jdl/job.ts";
import { startInBackground } from "./background.ts";
import type { CreateOptions } from "./create.ts";
import { isLocked } from "../../system/lock/lock.ts";
import { hasSucceeded, isFinished, type JobRecord, moveTo, now } from "./record.ts";
import { jobPath, NAMES_FILE, readText, saveJob } from "./store.ts";

const PLAN_FILE = "plan.json";
/** Long enough for a new driver to take its lock. */
const START_SECONDS = 2;

const driverStarts = new Map<string, number>();

function storedName(path: string): string {
  return createHash("sha256").update(path).digest("hex").slice(0, 32);
}

/** The copy of an input that was taken at submission. */
export function storedInput(id: string, path: string): string {
  return jobPath(id, "input", storedName(path));
}

export function compositeFiles(plan: JobPlan): Pick<CreateOptions, "inputs" | "documents"> {
  return {
    inputs: plan.inputFiles().map((path) => ({ from: path, to: storedName(path) })),
    documents: {
      [PLAN_FILE]: plan.snapshot(),
      [NAMES_FILE]: Array.from({ length: plan.nodeCount }, (_, index) => plan.nodeName(index)),
    },
  };
}

export function storedPlan(id: string): PlanSnapshot {
  const path = jobPath(id, PLAN_FILE);
  return trying(`read ${path}`, () => JSON.parse(readText(path)!));
}

export function driverLock(id: string): string {
  return jobPath(id, "driver");
}

export function ensureDriver({ id, notBefore = 0 }: JobRecord): void {
  if (now() < Math.max(notBefore, (driverStarts.get(id) ?? 0) + START_SECONDS) || isLocked(driverLock(id))) return;
  driverStarts.set(id, now());
  startInBackground("drive-job", id);
}

/** Infinity if none of them has started. */
export function firstStart(nodes: readonly JobRecord[]): number {
  const startOf = ({ history }: JobRecord): number =>
    history.find(({ state }) => state === "Running")?.time ?? Infinity;
  return nodes.reduce((first, node) => Math.min(first, startOf(node)), Infinity);
}

/** The caller holds the job's lock, as for the next function. */
export function noteStart(job: JobRecord, time: number): void {
  if (job.state !== "Waiting" || time === Infinity) return;
  moveTo(job, "Running", undefined, time);
  saveJob(job);
}

/** `nodes` have all ended. */
export function conclude(job: JobRecord, nodes: readonly JobRecord[]): void {
  if (isFinished(job)) return;
  noteStart(job, firstStart(nodes));
  const failures = nodes.filter((node) => !hasSucceeded(node)).length;
  const reason = `${formatCount(failures)} of ${counted(nodes.length, "node")} did not succeed`;
  job.exitCode = Math.min(failures, 1);
  if (failures === 0) moveTo(job, "Done (Success)");
  else moveTo(job, "Done (Exit Code !=0)", reason);
  saveJob(job);
}
