// The job that holds a run, in words.
import { printable } from "../../base/table.ts";
import { diagnosticsOf } from "../../sites/jobs/output.ts";
import type { Diagnostic, JobRecord } from "../../sites/jobs/record.ts";
import { ownStatus } from "../../sites/jobs/status.ts";

export function describeJobState(job: JobRecord): string {
  const { state, outcome, exitCode, reason } = ownStatus(job);
  const facts = [outcome ?? state, exitCode && `exit code ${exitCode}`, state !== "Cancelled" && reason];
  return printable(facts.filter(Boolean).join(", "));
}

/** As in `Job job-k58bws7887 on big (batch id 88213): Scheduled, Priority`. */
export function describeJob(job: JobRecord): string {
  const { site, batchId } = job.attempts.at(-1) ?? {};
  const place = `${site ? ` on ${site}` : ""}${batchId ? ` (batch id ${batchId})` : ""}`;
  return `Job ${job.id}${printable(place)}: ${describeJobState(job)}`;
}

export function formatDiagnostics(diagnostics: readonly Diagnostic[], indent: string): string[] {
  return diagnostics.map(({ stage, text }) => {
    const lines = text.split("\n").map((line) => line.split("\t").map(printable).join("\t"));
    return `${indent}${stage}: ${lines.join(`\n${indent}  `)}`;
  });
}

/** The job's line, and what the job itself printed: its set-up, the scheduler and the run's own messages. */
export function describeJobFully(job: JobRecord): string {
  const diagnostics = diagnosticsOf(job).filter(({ stage }) => stage !== "matchmaking" || job.attempts.length === 0);
  return [describeJob(job), ...formatDiagnostics(diagnostics, "  ")].join("\n");
}
