// An attempt as users' programs see it: the same names in every JSON object and in the CSV file.
import { exitCodeOf } from "../../base/status.ts";
import type { History } from "./history.ts";
import { describeAttempt } from "./phrases.ts";
import { hostNameOf, type PastAttempt, type Run } from "./runs.ts";

export const ATTEMPT_FIELDS = [
  "id",
  "run",
  "attempt",
  "program",
  "host",
  "start",
  "seconds",
  "outcome",
  "exitCode",
  "reason",
  "cpus",
  "memory",
  "gpus",
  "cpuSeconds",
  "peakMemory",
  "label",
] as const;

export type AttemptFields = Record<typeof ATTEMPT_FIELDS[number], string | number | null>;

function toMicroseconds(seconds: number): number {
  return Math.round(seconds * 1e6) / 1e6;
}

export function attemptFields(history: History, attempt: PastAttempt, run: Run): AttemptFields {
  const { outcome } = attempt;
  const hasExited = outcome !== "running" && outcome !== "interrupted" && outcome !== "lost" && attempt.number > 0;
  return {
    id: attempt.id,
    run: run.index + 1,
    attempt: attempt.number,
    program: attempt.program,
    host: hostNameOf(run, attempt) || null,
    start: toMicroseconds(attempt.start),
    seconds: toMicroseconds(attempt.seconds),
    outcome,
    exitCode: hasExited ? exitCodeOf(attempt.status) : null,
    reason: outcome === "done" || outcome === "running" ? null : describeAttempt(attempt),
    cpus: attempt.cpus,
    memory: attempt.memory,
    gpus: attempt.gpus,
    cpuSeconds: toMicroseconds(attempt.cpuSeconds),
    peakMemory: attempt.peakMemory ?? null,
    label: history.labelOf(attempt.id) ?? null,
  };
}
