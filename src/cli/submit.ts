// Tells apart what `drover submit` was given.
import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import { Refusal, trying } from "../base/errors.ts";
import { printMessage } from "../base/print.ts";
import { planCommandJob, planJdlJob } from "../sites/jobs/submit.ts";
import type { SubmitOptions } from "../sites/jobs/submit-options.ts";
import { defaultRequest, type RunOptions } from "../engine/run/options.ts";
import { submitJob } from "./jobs/submit-job.ts";

const HEAD_BYTES = 64 * 1024;

function requireFile(file: string): void {
  const found = file === "-"
    ? undefined
    : trying(`read ${file}`, () => statSync(file, { throwIfNoEntry: false }), Refusal);
  if (found?.isFile()) return;
  if (found?.isDirectory()) throw new Refusal(`${file} is a folder; --collection submits the JDL files in it`);
  if (found || file === "-") throw new Refusal("a job cannot read its commands from a pipe; save them in a file");
  throw new Refusal(`there is no file ${file}; a command goes after --, as in: drover submit -- ${file}`);
}

/** Any other text would be run line by line, which must not happen to JDL under another name, or to a script. */
function isJdl(file: string): boolean {
  if (/\.(jdl|dag|ts|mts|js|mjs)$/i.test(file)) return /\.jdl$/i.test(file);
  const fd = trying(`read ${file}`, () => openSync(file, "r"), Refusal), bytes = Buffer.alloc(HEAD_BYTES);
  const head = bytes.toString("utf8", 0, readSync(fd, bytes));
  closeSync(fd);
  if (head.startsWith("#!") || head.startsWith("\x7fELF")) {
    const command = `drover submit -- ${file.includes("/") ? "" : "./"}${file}`;
    throw new Refusal(`${file} is a program, not a list of independent commands; to run it, write: ${command}`);
  }
  return /(^|[[;])[ \t\ufeff]*Executable\s*=\s*"[^"\n]*"\s*[;\]]/im.test(head);
}

/** A faulty workflow is refused now, not after hours in the queue. */
async function checkWorkflow(file: string, flags: Partial<RunOptions>, args: string[]): Promise<void> {
  const frontEnd = await (await import("./inputs.ts")).frontEndFor(file, { name: flags.name }, args);
  if (frontEnd.source.kind === "flow") return;
  if (args.length > 0) throw new Refusal(`submit takes one file; write a command after --, as in: submit -- ${file} …`);
  await frontEnd.load(defaultRequest(flags));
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
  if (isCommand) return void await submitJob(await planCommandJob(words, options), options);
  if (!options.collection) requireFile(file);
  if (options.collection || isJdl(file)) {
    if (args.length > 0) throw new Refusal(`Invalid argument '${args[0]}': submit takes one file`);
    return await submitJdlFile(file, options);
  }
  await checkWorkflow(file, options as Partial<RunOptions>, args);
  await (await import("./jobs/submit-workflow.ts")).submitWorkflow(file, args, options);
}
