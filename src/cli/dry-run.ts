// `--dry-run`: prints what a run would start, and why.
import { printMessage, printPieces, printWarning } from "../base/print.ts";
import { printable } from "../base/table.ts";
import { counted, formatCount } from "../base/units.ts";
import type { Workflow } from "../engine/graph/workflow.ts";
import { dryRun } from "../engine/run/dry-run.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { RunOptions } from "../engine/run/options.ts";
import { inPieces } from "../inputs/sweep/print.ts";
import { TASK_SYNTAX } from "../inputs/task-syntax.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";

type LineMaker = (workflow: Workflow, task: number, reason: string) => string;

const idAndReason: LineMaker = ({ graph }, task, reason) => printable(`${graph.id(task)}: ${reason}`);

export async function printDryRun(frontEnd: FrontEnd, options: RunOptions, lineOf = idAndReason): Promise<void> {
  if (detectLauncher()?.rank) return;
  const { workflow, reasons, mayGrow } = await dryRun(frontEnd, options, TASK_SYNTAX, printWarning);
  let count = 0;
  printPieces(inPieces(Iterator.from(reasons).map(([task, reason]) => (count++, lineOf(workflow, task, reason)))));
  const more = mayGrow ? ", and any that the workflow adds after them" : "";
  const total = counted(workflow.graph.wantedCount, "task");
  if (!options.quiet) printMessage(`${formatCount(count)} of ${total} would run${more}; nothing was changed`);
}
