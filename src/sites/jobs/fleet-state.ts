// What the store knows of a fleet beyond its job record. It is kept as JSON, so a change here is a change of format.
import { DroverError, trying } from "../../base/errors.ts";
import type { RunEnding } from "./fleet-rule.ts";
import { isFleet, type JobRecord } from "./record.ts";
import { findJob, FLEET_FILE, jobPath, readText, writeJson } from "./store.ts";

const FLEET_VERSION = 1;
export const WITHDRAWN = "withdrawn, as it was not needed";

export interface Allocation {
  /** Of its own job. It is listed before that job is made, so a process that is killed in between loses none. */
  readonly id: string;
  /** The run's progress when it was submitted. */
  readonly progress: string;
  isWithdrawn?: boolean;
  /** How it ended, in words. Set once it has been counted as a failure or not. */
  end?: string;
}

export interface FleetState {
  readonly version: number;
  readonly firstTasks: number;
  readonly allocations: Allocation[];
  /** When the run had last ended before the fleet began, or 0. Only a later end is the fleet's. */
  earlierEnd?: number;
  /** The causes of the latest failures in a row. */
  failures: string[];
  lookedAt: number;
  /** Once either is set, nothing more is submitted. */
  ending?: RunEnding;
  stopReason?: string;
}

/** For `createJob`. */
export function fleetDocuments(firstTasks: number): Record<string, FleetState> {
  return { [FLEET_FILE]: { version: FLEET_VERSION, firstTasks, allocations: [], failures: [], lookedAt: 0 } };
}

export function readFleet(id: string): FleetState {
  const path = jobPath(id, FLEET_FILE), fleet: FleetState = trying(`read ${path}`, () => JSON.parse(readText(path)!));
  if (fleet.version > FLEET_VERSION) throw new DroverError(`${path} was written by a newer drover`);
  return fleet;
}

/** The caller must hold the job's lock. */
export function saveFleet(id: string, fleet: FleetState): void {
  writeJson(jobPath(id, FLEET_FILE), fleet);
}

/** The jobs of a fleet's allocations, oldest first. One that has ended has the fleet's words for that as its reason. */
export function readAllocations({ id, spec }: JobRecord): JobRecord[] {
  if (!isFleet(spec)) return [];
  return readFleet(id).allocations.flatMap(({ id, end, isWithdrawn }) => {
    const job = findJob(id);
    return job ? { ...job, reason: end ?? (isWithdrawn ? WITHDRAWN : job.reason) } : [];
  });
}
