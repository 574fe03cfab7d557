// A run's past in words, the same in a terminal and on a page.
import { counted, formatCount, formatDuration, formatSize } from "../../base/units.ts";
import { formatTime } from "../../base/time-of-day.ts";
import { describeOutcome, describeStop } from "../../engine/coordinator/wording.ts";
import { describeHolder } from "../../system/lock/holder.ts";
import type { History } from "./history.ts";
import { endOf } from "./job-facts.ts";
import { hostNameOf, type PastAttempt, type Run } from "./runs.ts";
import type { Counts, Snapshot } from "./snapshot.ts";

/** A live run writes a heartbeat every few seconds, so a longer silence is worth telling. */
const SILENCE_WORTH_TELLING_SECONDS = 15;

export function describeAttempt({ outcome, status, reason }: PastAttempt): string {
  if (outcome === "running" || outcome === "done") return outcome;
  return describeOutcome(outcome, status, reason);
}

/** The id, with the label if that says more. */
export function describeTask(history: History, id: string): string {
  const label = history.annotationsOf(id)?.label;
  return label === undefined ? id : `${id} (${label})`;
}

/** As in " on n1 after 2 tries: exit code 3", to follow the task's name. */
export function describeFailure(attempt: PastAttempt, run: Run): string {
  const host = hostNameOf(run, attempt), tries = attempt.number > 1 ? ` after ${attempt.number} tries` : "";
  return `${host && ` on ${host}`}${tries}: ${describeAttempt(attempt)}`;
}

/** The size of a host, or of what a task asks of one. */
export function describeResources({ cpus, memory, gpus }: { cpus: number; memory: number; gpus: number }): string {
  return [counted(cpus, "CPU"), memory > 0 && formatSize(memory), gpus > 0 && counted(gpus, "GPU")]
    .filter(Boolean).join(", ");
}

export function describeEnding({ stopReason, summary }: Run): string {
  return stopReason ? describeStop(stopReason).split("\n")[0]! : summary ? "finished" : "killed without warning";
}

export function describeTally({ total, ...counts }: Counts): string {
  const always = ["done", "running", "failed"];
  const parts = Object.entries(counts).filter(([state, count]) => count > 0 || always.includes(state));
  return `${parts.map(([state, count]) => `${formatCount(count)} ${state}`).join(", ")} of ${counted(total, "task")}`;
}

/** `lastRun` is the run whose ending is told. */
export function describeRunState({ runState, history }: Snapshot, lastRun: Run | undefined = history.lastRun): string {
  const { owner, liveRun, now, subject: { job } } = history;
  if (owner) {
    const silence = now - owner.heartbeat;
    const doing = !liveRun
      ? "starting"
      : liveRun.stopReason
      ? "stopping"
      : `running for ${formatDuration(now - liveRun.start)}`;
    const heard = silence > SILENCE_WORTH_TELLING_SECONDS ? `, last heartbeat ${formatDuration(silence)} ago` : "";
    return `alive, ${doing} (${describeHolder(owner)})${heard}`;
  }
  if (runState === "queued") {
    const since = job!.history.findLast(({ state }) => state === "Submitted" || state === "Done (Failed)")!.time;
    return `queued for ${formatDuration(Math.max(0, now - since))}`;
  }
  if (runState === "failed-to-start") return `failed to start at ${formatTime(endOf(job!)!)}`;
  if (runState === "alive") {
    const seconds = formatDuration(Math.max(0, now - job!.history.at(-1)!.time));
    return liveRun ? `alive, running for ${seconds}` : `alive, its job has been running for ${seconds}`;
  }
  if (!lastRun) return runState.replace("-", " ");
  const when = `at ${formatTime(lastRun.end)} after ${formatDuration(lastRun.end - lastRun.start)}`;
  if (runState === "finished") {
    return `finished ${when}${lastRun.summary!.reachedMaxFailures ? ", on reaching --max-failures" : ""}`;
  }
  return `interrupted ${when}: ${describeEnding(lastRun)}`;
}
