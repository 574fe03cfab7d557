// Tells apart what `drover submit` was given.
import { statSync } from "node:fs";
import { isatty } from "node:tty";
import { Refusal, trying } from "../base/errors.ts";
import { printMessage, printWarning } from "../base/print.ts";
import { withInputFile } from "../base/read-file.ts";
import { JDL_SIGN, readHead } from "../inputs/other-formats.ts";
import { WORKFLOW_LIMIT } from "../inputs/text-file.ts";
import { planCommandJob, planJdlJob } from "../sites/jobs/submit.ts";
import type { SubmitOptions } from "../sites/jobs/submit-options.ts";
import { defaultRequest, type RunOptions } from "../engine/run/options.ts";
import { submitJob } from "./jobs/submit-job.ts";
import { frontEndFor, type InputOptions, isFlowFile, isJdlFile } from "./inputs.ts";
import { resolveRunOptions } from "./run-options.ts";

function requireFile(file: string): void {
  const found = file === "-"
    ? undefined
    : trying(`read ${file}`, () => statSync(file, { throwIfNoEntry: false }), Refusal);
  if (found?.isFile()) return;
  if (found?.isDirectory()) throw new Refusal(`${file} is a folder; --collection submits the JDL files in it`);
  if (found || file === "-") throw new Refusal("a job cannot read its commands from a pipe; save them in a file");
  throw new Refusal(`there is no file ${file}; a command goes after --, as in: drover submit -- ${file}`);
}

/** JDL is often kept under another name, such as job.txt. */
function isJdl(file: string, format: InputOptions["format"]): boolean {
  if (format !== undefined || /\.(jdl|dag)$/i.test(file) || isFlowFile(file)) return isJdlFile(file, format);
  const head = withInputFile(file, WORKFLOW_LIMIT, readHead);
  return !head.startsWith("#!") && JDL_SIGN.test(head);
}

/** A faulty workflow is refused now, not after hours in the queue. Gives the number of tasks without parents. */
async function checkWorkflow(file: string, flags: Partial<RunOptions> & InputOptions, args: string[]): Promise<number> {
  // Options that conflict would fail one allocation after another.
  if (flags.elastic) resolveRunOptions(flags);
  const frontEnd = await frontEndFor(file, { name: flags.name, format: flags.format }, args);
  if (frontEnd.source.kind === "flow") return 1;
  if (args.length > 0) throw new Refusal(`submit takes one file; write a command after --, as in: submit -- ${file} …`);
  const { warnings = [], graph } = await frontEnd.load(defaultRequest(flags), "run");
  for (const warning of warnings) printWarning(warning);
  const hasParent = new Uint8Array(graph.size);
  for (let task = 0; task < graph.size; task++) for (const child of graph.children(task)) hasParent[child] = 1;
  return hasParent.reduce((roots, flag) => roots - flag, graph.size);
}

async function submitJdlFile(file: string, options: SubmitOptions): Promise<void> {
  const planned = await planJdlJob(file, options), id = await submitJob(planned, options);
  if (id === undefined || !planned.spec.description.interactive) return;
  if (options.detach || !isatty(0) || !isatty(1)) printMessage(`\`drover attach ${id}\` connects a terminal to it`);
  else await (await import("./jobs/attach.ts")).attachCommand(id);
}

export async function submitCommand(words: string[], isCommand: boolean, options: SubmitOptions): Promise<void> {
  const [file, ...args] = words;
  if (file === undefined) throw new Refusal("give a JDL file, a workflow, or a command after --");
  if (options.maxJobs !== undefined && !options.elastic) throw new Refusal("--max-jobs needs --elastic");
  if (isCommand) return void await submitJob(await planCommandJob(words, options), options);
  if (!options.collection) requireFile(file);
  if (options.collection || isJdl(file, (options as InputOptions).format)) {
    if (args.length > 0) throw new Refusal(`Invalid argument '${args[0]}': submit takes one file`);
    return await submitJdlFile(file, {
      ...options,
      runFlags: options.runFlags?.filter(({ flag }) => flag !== "--format"),
    });
  }
  const firstTasks = await checkWorkflow(file, options as Partial<RunOptions>, args);
  await (await import("./jobs/submit-workflow.ts")).submitWorkflow(file, args, options, firstTasks);
}
