// The report's figures and causes in words.
import { counted } from "../../base/units.ts";
import type { Analysis } from "./analysis.ts";
import type { IdleCause } from "./idle.ts";

/** A share of the allocation. */
const WORTH_TELLING = 0.005;

const CAUSES: Record<IdleCause, [title: string, text: string]> = {
  startUp: ["Start-up", "no task had started yet."],
  dependencies: ["Dependencies", "too few tasks were ready, as the rest waited for their parents."],
  tail: ["The tail", "the last tasks were still running, with nothing left to start."],
  slots: ["Too few slots", "tasks were ready and cores were free, but every slot was taken."],
  memory: ["Memory", "the running tasks had reserved their hosts' memory, which left cores free."],
  gpus: ["GPUs", "the ready tasks needed GPUs, and too few were free."],
  fit: ["No fit", "tasks were ready, but asked for more cores than were free on one host."],
  handOver: ["Between tasks", "tasks were so short that the moments from one to the next added up."],
  limits: ["A counted limit", "tasks were ready, but a limit that they use was all taken."],
  retries: ["Retries", "failed tasks were waiting for their next try."],
  blocked: ["Failures", "the tasks that could have run were blocked by one that had failed."],
  stopped: ["Stopping", "drover had stopped starting tasks."],
  noWork: ["No work", "the run was kept open, and waited for tasks to be added."],
  noHost: ["No suitable host", "the ready tasks fitted none of the hosts that were there."],
  badHosts: ["Bad hosts", "a host had been lost or quarantined, and got no more tasks."],
  unexplained: ["Unexplained", "the run's files do not show why. A task may have been held, or tied to a busy host."],
};

export interface IdleReason {
  readonly title: string;
  readonly text: string;
  readonly coreSeconds: number;
}

export function formatShare(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * Math.min(share || 0, 1))}%`;
}

export function formatCoreTime(coreSeconds: number): string {
  const [unit, size] = coreSeconds >= 3600 ? ["hour", 3600] : coreSeconds >= 120 ? ["minute", 60] : ["second", 1];
  const amount = coreSeconds / size;
  return counted(amount >= 10 ? Math.round(amount) : Number(amount.toPrecision(2)), `core-${unit}`);
}

/** The largest first. */
export function idleReasons({ idle, allocated }: Analysis): IdleReason[] {
  return (Object.entries(idle.coreSeconds) as [IdleCause, number][])
    .filter(([, coreSeconds]) => coreSeconds > WORTH_TELLING * allocated)
    .map(([cause, coreSeconds]) => ({ title: CAUSES[cause][0], text: CAUSES[cause][1], coreSeconds }))
    .sort((left, right) => right.coreSeconds - left.coreSeconds);
}
