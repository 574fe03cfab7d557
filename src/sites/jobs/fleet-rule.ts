// How many allocations an elastic run can use, and when to stop asking for them. It reads no file and no clock.
import { counted } from "../../base/units.ts";
import type { Demand } from "../../engine/coordinator/events.ts";

export const MOST_FAILURES_IN_A_ROW = 3;
/** An allocation that worked for this long and then broke has met bad luck, and the next one may well do better. */
const SETTLED_SECONDS = 600;

/** What the files of a run say, as `drover show-demand` prints it. */
export interface RunOutlook {
  /** Absent until a coordinator has reported, and once the run has ended. */
  readonly demand?: Demand;
  /** The hosts that are in the run. None if it has no coordinator. */
  readonly hosts: number;
  /** Changes whenever the run gets further. */
  readonly progress: string;
  /** The latest end of the whole run, as opposed to a change of coordinator. */
  readonly ending?: RunEnding;
}

export interface RunEnding {
  readonly time: number;
  readonly exitCode: number;
  readonly reason: string;
  readonly wasRequested: boolean;
}

/** What was asked for. All allocations are alike. */
export interface FleetShape {
  readonly maxJobs: number;
  readonly hostsEach: number;
  readonly slotsEach: number;
  readonly secondsEach: number;
  /** The tasks that could start at submission. It stands in until the run has reported its demand. */
  readonly firstTasks: number;
}

export interface EndedAllocation {
  /** It ended with the run, at its time limit, or for lack of work. */
  readonly wasOrderly: boolean;
  readonly seconds: number;
  /** The run got further between the allocation's submission and its end. */
  readonly sawProgress: boolean;
}

/** The ready tasks that one more allocation could start. */
function startableTasks({ ready, running, limited = 0, shortages }: Demand, hosts: number, shape: FleetShape): number {
  const sum = (some: Demand["shortages"]): number => some.reduce((total, { tasks }) => total + tasks, 0);
  const needTime = sum(shortages.filter(({ seconds }) => (seconds ?? Infinity) < shape.secondsEach));
  // If a host stands idle while tasks are ready, it is not hosts that they wait for.
  return needTime + (running < hosts ? 0 : Math.max(0, ready - limited - sum(shortages)));
}

/** How many should be queued or running. `running` of them have started. At least one, since the run has not ended. */
export function wantedAllocations(shape: FleetShape, { demand, hosts }: RunOutlook, running: number): number {
  let wanted = Math.ceil(shape.firstTasks / shape.slotsEach);
  if (demand && hosts === 0) wanted = Math.ceil((startableTasks(demand, 0, shape) + demand.running) / shape.slotsEach);
  else if (demand) {
    // While tasks wait, the hosts are full, which shows how many of these tasks an allocation holds.
    const tasksEach = demand.running < hosts ? shape.slotsEach : demand.running / hosts * shape.hostsEach;
    // One that has started but not joined yet is about to take its share of the ready tasks.
    const joined = Math.min(running, Math.ceil(hosts / shape.hostsEach));
    wanted = joined + Math.ceil(startableTasks(demand, hosts, shape) / tasksEach);
  }
  return Math.max(1, Math.min(shape.maxJobs, wanted));
}

/** Without progress even an orderly end counts, or a task that outlasts the time limit would be started for ever. */
export function isFailure({ wasOrderly, seconds, sawProgress }: EndedAllocation): boolean {
  return !sawProgress || (!wasOrderly && seconds < SETTLED_SECONDS);
}

/** Why no further allocation should be submitted, if so. `failures` are the causes of the latest ones in a row. */
export function reasonToStop(shape: FleetShape, outlook: RunOutlook, failures: readonly string[]): string | undefined {
  const { demand, hosts } = outlook, [shortage] = demand?.shortages ?? [];
  if (failures.length > 0 && hosts === 0 && shortage && demand!.running + startableTasks(demand!, 0, shape) === 0) {
    return `task ${shortage.example} waits for ${shortage.waitsFor}, which these allocations do not have`;
  }
  if (failures.length < MOST_FAILURES_IN_A_ROW) return undefined;
  return `${counted(failures.length, "allocation")} in a row failed; the last: ${failures.at(-1)}`;
}
