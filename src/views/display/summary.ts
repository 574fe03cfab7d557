// The lines that end a run.
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import { listWithRest } from "../../base/wording.ts";
import type { EndedAttempt, Listener, Summary } from "../../engine/coordinator/events.ts";
import { State } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { describeOutcome, describeStop, lastLines } from "../../engine/coordinator/wording.ts";

const FAILURES_SHOWN = 10;
const STDERR_LINES_SHOWN = 5;
const TASKS_NAMED = 5;

export function describeAttempt({ result: { outcome, status, details } }: EndedAttempt): string {
  return describeOutcome(outcome, status, details?.reason);
}

/** As in " on n1". An attempt has no worker if it was cancelled early, or died with an earlier coordinator. */
export function placeOf({ worker, result }: EndedAttempt): string {
  const place = result.details?.site ?? worker?.host.name ?? (result.outcome === "lost" && "a lost host");
  return place ? ` on ${place}` : "";
}

/** Remembers the first tasks that failed for good. */
export class FailureList implements Listener {
  private readonly lines = new Map<number, string[]>();

  constructor(private readonly workflow: Workflow) {}

  fellShort(attempt: EndedAttempt): void {
    if (!attempt.isFinalFailure || this.lines.size === FAILURES_SHOWN) return;
    const { task, id, number, result: { details } } = attempt;
    const tries = number > 1 ? ` after ${number} tries` : "";
    const stderr = details?.reason?.startsWith("cannot run")
      ? []
      : lastLines(details?.stderr?.bytes, STDERR_LINES_SHOWN);
    const heading = `  failed: ${id}${placeOf(attempt)}${tries}: ${describeAttempt(attempt)}`;
    this.lines.set(task, [heading, ...stderr.map((line) => `    | ${line}`)]);
  }

  requeued(tasks: readonly number[]): void {
    for (const task of tasks) this.lines.delete(task);
  }

  /** What failed, what that blocked, and what had no time to run. */
  describe({ failed, blocked, deferred }: Summary): string[] {
    const { graph } = this.workflow;
    const shown = [...this.lines].filter(([task]) => graph.stateOf(task) === State.failed);
    const lines = shown.flatMap(([, text]) => text);
    if (failed > shown.length) lines.push(`  and ${counted(failed - shown.length, "more failed task")}`);
    if (blocked > 0) lines.push(`  blocked: ${this.name(graph.blockedTasks(), blocked)}`);
    if (deferred > 0) {
      lines.push(
        `  not started, as they would not finish in time: ${this.name(graph.tasksIn(State.deferred), deferred)}`,
      );
    }
    return lines;
  }

  private name(tasks: IteratorObject<number>, total: number): string {
    const ids = tasks.take(TASKS_NAMED).map((task) => this.workflow.graph.id(task)).toArray();
    return listWithRest(ids, total);
  }
}

export function describeCounts(summary: Summary): string {
  const { total, done, doneEarlier, failed, blocked, interrupted, seconds, reservedCpuSeconds, cpus } = summary;
  const { handedOver = 0 } = summary;
  const notStarted = total - done - failed - blocked - interrupted - handedOver;
  const counts = [
    `${formatCount(done)} done${doneEarlier > 0 ? ` (${formatCount(doneEarlier)} earlier)` : ""}`,
    `${formatCount(failed)} failed`,
    `${formatCount(blocked)} blocked`,
    interrupted > 0 && `${formatCount(interrupted)} interrupted`,
    handedOver > 0 && `${formatCount(handedOver)} running on other hosts`,
    notStarted > 0 && `${formatCount(notStarted)} not started`,
  ].filter(Boolean).join(", ");
  const utilisation = Math.min(100, Math.round(100 * reservedCpuSeconds / (cpus * seconds) || 0));
  return `${counts} of ${counted(total, "task")} in ${formatDuration(seconds)}; ` +
    `utilisation ${utilisation}% of ${counted(cpus, "CPU")}`;
}

/** Why the run ended before its work did, and what to do next. */
export function describeEnd(summary: Summary): string | undefined {
  const { stopReason, reachedMaxFailures, failed, handedOver, exitCode } = summary;
  if (stopReason?.kind === "error") return "the run broke off; mend the cause and run the same command again to resume";
  if (stopReason?.kind === "left" && stopReason.staysInRun) return stopReason.message;
  if (stopReason && handedOver !== undefined) {
    return `left the run: ${describeStop(stopReason)}; other processes carry it on, or the same command resumes it`;
  }
  if (stopReason) return `${describeStop(stopReason)}; run the same command again to resume`;
  if (reachedMaxFailures) return "reached --max-failures, so nothing more was started";
  return failed > 0 && exitCode !== 0 ? "run the same command again to retry what failed" : undefined;
}
