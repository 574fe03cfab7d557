// The hidden command `drover show-demand`, with which a fleet and its allocations learn on the site how their run is doing.
import { statSync } from "node:fs";
import process from "node:process";
import { ExitCode } from "../../base/errors.ts";
import { printLine } from "../../base/print.ts";
import { formatCount } from "../../base/units.ts";
import { endsWholeRun } from "../../engine/coordinator/events.ts";
import { exitCodeOf, farewellFor } from "../../engine/run/exit-code.ts";
import { liveOwner } from "../../engine/state/owner.ts";
import { type StatePaths, statePaths } from "../../engine/state/paths.ts";
import type { RunEnding, RunOutlook } from "../../sites/jobs/fleet-rule.ts";
import { presentHosts, readRuns, type Run } from "../../views/history/runs.ts";

function endingOf({ summary, end: time }: Run): RunEnding | undefined {
  if (!summary || (summary.stopReason && !endsWholeRun(summary.stopReason))) return undefined;
  const counts = `${formatCount(summary.done)} of ${formatCount(summary.total)} tasks done`;
  const reason = [counts, farewellFor(summary)?.message].filter(Boolean).join("; ");
  return { time, exitCode: exitCodeOf(summary), reason, wasRequested: summary.stopReason?.kind === "signal" };
}

function outlookOf(paths: StatePaths): RunOutlook {
  const { runs } = readRuns(paths.journal), last = runs.at(-1);
  // A rescue file that lists no task has one empty line, and making it is no progress.
  const doneBytes = statSync(paths.rescue, { throwIfNoEntry: false })?.size || 1;
  return {
    demand: last && !endingOf(last) ? last.demand : undefined,
    hosts: last && liveOwner(paths.owner) ? presentHosts(last).length : 0,
    // A task that keeps its own checkpoints gets further without a line in the rescue file.
    progress: `${doneBytes} ${runs.findLast(({ progressedAt }) => progressedAt)?.progressedAt ?? 0}`,
    ending: runs.map(endingOf).findLast(Boolean),
  };
}

/** With `endedAfter` it prints nothing, and succeeds only if the run has ended since that time. */
export function showDemand(name: string, { rescue, endedAfter }: { rescue?: string; endedAfter?: string }): void {
  const outlook = outlookOf(statePaths(name, rescue));
  if (endedAfter === undefined) printLine(JSON.stringify(outlook));
  else if ((outlook.ending?.time ?? 0) <= Number(endedAfter)) process.exitCode = ExitCode.failed;
}
