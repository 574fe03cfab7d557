// A run's past in words, the same in a terminal and on a page.
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import { formatTime } from "../../base/time-of-day.ts";
import { describeOutcome, describeStop } from "../../engine/coordinator/wording.ts";
import { describeHolder } from "../../system/lock/holder.ts";
import type { PastAttempt, Run } from "./runs.ts";
import type { Counts, Standing } from "./standing.ts";

/** Several beats of the owner record. */
const SILENCE_WORTH_TELLING_SECONDS = 15;

export function describeAttempt({ outcome, status, reason }: PastAttempt): string {
  if (outcome === "running" || outcome === "done") return outcome;
  return describeOutcome(outcome, status, reason);
}

export function describeEnding({ stopReason, summary }: Run): string {
  return stopReason ? describeStop(stopReason) : summary ? "finished" : "killed without warning";
}

export function describeTally({ total, ...counts }: Counts): string {
  const always = ["done", "running", "failed"];
  const parts = Object.entries(counts).filter(([state, count]) => count > 0 || always.includes(state));
  return `${parts.map(([state, count]) => `${formatCount(count)} ${state}`).join(", ")} of ${counted(total, "task")}`;
}

export function describeRunState({ runState, history }: Standing): string {
  const { owner, liveRun, lastRun, now } = history;
  if (owner) {
    const silence = now - owner.heartbeat;
    const doing = !liveRun
      ? "starting"
      : liveRun.stopReason
      ? "stopping"
      : `running for ${formatDuration(now - liveRun.start)}`;
    const heard = silence > SILENCE_WORTH_TELLING_SECONDS ? `, last heard of ${formatDuration(silence)} ago` : "";
    return `alive, ${doing} (${describeHolder(owner)})${heard}`;
  }
  if (!lastRun) return runState.replace("-", " ");
  const when = `at ${formatTime(lastRun.end)} after ${formatDuration(lastRun.end - lastRun.start)}`;
  if (runState === "finished") {
    return `finished ${when}${lastRun.summary!.reachedMaxFailures ? ", on reaching --max-failures" : ""}`;
  }
  return `interrupted ${when}: ${describeEnding(lastRun)}`;
}
