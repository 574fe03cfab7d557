// What the end of a run means for its processes.
import { ExitCode } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { endsWholeRun, type Summary } from "../coordinator/events.ts";
import { describeStop } from "../coordinator/wording.ts";
import type { Dismissal } from "../protocol/elastic.ts";

export function exitCodeOf({ total, done, stopReason, exitCode }: Summary): number {
  if (!stopReason) return exitCode ?? (done === total ? ExitCode.ok : ExitCode.failed);
  const isFailure = stopReason.kind === "error" || (stopReason.kind === "left" && stopReason.isFailure);
  return isFailure ? ExitCode.failed : ExitCode.stopped;
}

/** What the coordinator of an elastic run tells the other processes. Undefined if they are to go on without it. */
export function farewellFor(summary: Summary): Dismissal | undefined {
  const { stopReason, failed } = summary;
  if (stopReason && !endsWholeRun(stopReason)) return undefined;
  const exitCode = exitCodeOf(summary);
  if (stopReason?.kind === "error") return { exitCode, message: `the run broke off: ${stopReason.message}` };
  if (stopReason) return { exitCode, message: `the run was ${describeStop(stopReason)}` };
  return exitCode === ExitCode.ok
    ? { exitCode }
    : { exitCode, message: `the run ended with ${counted(failed, "failed task")}` };
}
