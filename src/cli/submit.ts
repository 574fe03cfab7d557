// Tells apart what `drover submit` was given.
import { Refusal } from "../base/errors.ts";
import { planCommandJob, planJdlJob, submitJob } from "../jobs/submit.ts";
import type { SubmitOptions } from "../jobs/submit-options.ts";
import { defaultRequest, type RunOptions } from "../run/options.ts";

/** A faulty workflow is refused now, not after hours in the queue. */
async function checkWorkflow(file: string, flags: Partial<RunOptions>, args: string[]): Promise<void> {
  if (file === "-") throw new Refusal("a job cannot read its commands from stdin; save them in a file");
  const frontEnd = await (await import("./inputs.ts")).frontEndFor(file, { name: flags.name }, args);
  if (frontEnd.source.kind === "flow") return;
  if (args.length > 0) throw new Refusal(`submit takes one file; write a command after --, as in: submit -- ${file} …`);
  await frontEnd.load(defaultRequest(flags));
}

export async function submitCommand(words: string[], isCommand: boolean, options: SubmitOptions): Promise<void> {
  const [file, ...args] = words;
  if (file === undefined) throw new Refusal("give a JDL file, a workflow, or a command after --");
  if (isCommand) return await submitJob(await planCommandJob(words, options), options);
  if (/\.jdl$/i.test(file)) {
    if (args.length > 0) throw new Refusal(`Invalid argument '${args[0]}': submit takes one file`);
    return await submitJob(await planJdlJob(file, options), options);
  }
  await checkWorkflow(file, options as Partial<RunOptions>, args);
  await (await import("../jobs/submit-workflow.ts")).submitWorkflow(file, args, options);
}
