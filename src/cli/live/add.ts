// The work of `drover add`.
import { Refusal } from "../../base/errors.ts";
import { printJson, printMessage, printWarning } from "../../base/print.ts";
import { counted, formatCount } from "../../base/units.ts";
import { withoutCollections } from "../../engine/graph/garbage.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { addBetweenRuns, unreadWorkflow } from "../../engine/requests/between-runs.ts";
import { type Addition, AdditionRefusal, type Answers } from "../../engine/requests/requests.ts";
import { sendRequest } from "../../engine/requests/send.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { scanJournal } from "../../engine/state/journal-frames.ts";
import { Frame, type RunRecord, SCRIPT_KINDS } from "../../engine/state/journal-records.ts";
import { readAddition } from "../../inputs/addition.ts";
import { Problems } from "../../inputs/problems.ts";
import { TASK_SYNTAX } from "../../inputs/task-syntax.ts";
import type { Subject } from "../../views/history/history.ts";
import { isFlowFile } from "../inputs.ts";
import { runBehind } from "../linked-run.ts";
import type { SubjectOptions } from "../subject.ts";
import { requireTarget } from "../target.ts";
import { reachableSubject } from "./steer.ts";

const USAGE = "give a workflow and a file of tasks, as in `drover add work.dag more.dag`; - is stdin";

interface AddFlags extends SubjectOptions {
  readonly format?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

function lastRunOf({ paths }: Subject): RunRecord | undefined {
  let last: RunRecord | undefined;
  scanJournal(realDisk, paths.journal, { [Frame.run]: (run) => last = run }, { checksAll: false });
  return last;
}

function isScript({ name }: Subject, run: RunRecord | undefined): boolean {
  return run ? SCRIPT_KINDS.includes(run.source.kind) : isFlowFile(name);
}

async function loadInput(subject: Subject): Promise<Workflow> {
  const run = lastRunOf(subject), workflow = isScript(subject, run) ? unreadWorkflow() : await subject.load(run);
  if (!workflow) throw new Refusal(`cannot add to ${subject.name}: it is not running, and its workflow is in no file`);
  return workflow;
}

/** A slip in a DAG's lines must never be run as shell commands. */
async function isDag(subject: Subject): Promise<boolean> {
  if (/\.dag$/i.test(subject.name)) return true;
  const run = lastRunOf(subject);
  return run ? run.source.kind === "dag" || isScript(subject, run) : (await loadInput(subject)).namesOf === undefined;
}

async function deliver(subject: Subject, addition: Addition): Promise<Answers["add"] & { isLive: boolean }> {
  for (let workflow: Workflow | undefined;;) {
    const answer = await sendRequest(subject.paths, { kind: "add", ...addition });
    if (answer) return { added: answer.added, known: answer.known, isLive: true };
    const counts = addBetweenRuns(workflow ??= await loadInput(subject), subject.paths, TASK_SYNTAX, addition);
    if (counts) return { ...counts, isLive: false };
  }
}

export async function addCommand(words: string[], flags: AddFlags): Promise<void> {
  const more = words.pop(), isNamed = (flags.name ?? flags.rescue) !== undefined;
  if (more === undefined || words.length > 1 || (words.length === 0 && !isNamed)) throw new Refusal(USAGE);
  const subject = await reachableSubject(await requireTarget(words[0], { ...flags, skipsSites: true }), flags);
  const format = flags.format ?? (/\.dag$/i.test(more) || await isDag(subject) ? "dag" : undefined);
  const { name, warnings, ...addition } = withoutCollections(() => readAddition(more, format));
  const counts = await deliver(subject, addition).catch((error) => {
    if (!(error instanceof AdditionRefusal) || error.problems.some(({ line }) => !line)) throw error;
    const problems = new Problems(name);
    for (const { line, text } of error.problems.slice(1)) problems.add(line!, text);
    throw problems.fatal(error.problems[0]!.line!, error.problems[0]!.text);
  });
  warnings.forEach(printWarning);
  const other = counts.isLive || isNamed || lastRunOf(subject) ? undefined : runBehind(subject.name);
  if (other !== undefined) {
    printWarning(`${subject.name} is a link with a state of its own, so runs of ${other} will not have these tasks`);
  }
  if (flags.json) return printJson(counts);
  const { added, known, isLive } = counts;
  const notes = [
    `added ${counted(added, "task")} to ${subject.name}`,
    known > 0 && `it had ${formatCount(known)} of these already`,
    !isLive && added > 0 && `it is not running, and its next run takes ${added === 1 ? "it" : "them"} up`,
  ];
  if (!flags.quiet) printMessage(notes.filter(Boolean).join("; "));
}
