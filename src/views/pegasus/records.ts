// The [cluster-task] and [cluster-summary] records that pegasus-exitcode and pegasus-monitord read.
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { escapeControls, printLine } from "../../base/print.ts";
import type { EndedAttempt, Listener, Summary } from "../../engine/coordinator/events.ts";
import { isoLocalTime } from "./times.ts";

export function taskRecord({ id, spec, request, worker, result }: EndedAttempt): string {
  const fields = [
    ...spec.recordId === undefined ? [] : [`id=${spec.recordId}`],
    `name=${id}`,
    `start="${isoLocalTime(result.start)}"`,
    `duration=${result.seconds.toFixed(3)}`,
    `status=${result.status}`,
    `app="${spec.argv[0]}"`,
    `hostname="${worker?.host.name}"`,
    `slot=${Math.max(0, result.rank ?? worker?.address ?? 0)}`,
    `cpus=${request.cpus}`,
    `memory=${request.memory}`,
  ];
  return escapeControls(`[cluster-task ${fields.join(", ")}]`);
}

export function hasSucceeded({ done, total, stopReason }: Summary): boolean {
  return done === total && !stopReason;
}

/** `endLine` finishes a line that a task left open on stdout. */
export function summaryRecord(endLine: () => string): Listener {
  let start = 0;
  return {
    registered: () => start = currentTime(),
    summarised(summary) {
      const fields = [
        `stat="${hasSucceeded(summary) ? "ok" : "failed"}"`,
        `tasks=${summary.total}`,
        `submitted=${summary.attempts}`,
        `succeeded=${summary.done - summary.doneEarlier}`,
        // Only final failures: pegasus-exitcode fails the job for any, even if a retry passed.
        `failed=${summary.failed}`,
        "extra=0",
        `start="${isoLocalTime(start)}"`,
        `duration=${summary.seconds.toFixed(3)}`,
        `pid=${process.pid}`,
        `app="${process.argv0}"`,
        `runtime=${summary.taskSeconds.toFixed(3)}`,
        `slots=${summary.slots}`,
        `cpus=${summary.cpus}`,
      ];
      printLine(`${endLine()}[cluster-summary ${fields.join(", ")}]`);
    },
  };
}
