// Runs the steps of a unit in order, on a rank or inside a job on a site.
import { mkdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { DroverError } from "../../base/errors.ts";
import type { Call } from "../../runners/function/call.ts";
import type { TaskName } from "../../runners/function/tasks.ts";
import { decode, encodeValue } from "../../runners/function/values.ts";
import { isModule } from "../../runners/wasi/order.ts";
import { arrivals, deliver, FileError, missingOutput } from "./files.ts";
import type { Step, Unit } from "./unit.ts";
import { onDisk } from "../../base/file-names.ts";
import { type CopyOptions, removeTree } from "../../system/copy.ts";

/** Both reject if the step fails. */
export interface StepRunner {
  readonly copyOptions?: CopyOptions;
  call(step: Step, earlier: readonly Uint8Array[]): Promise<Uint8Array>;
  command(step: Step, argv: string[]): Promise<void>;
}

export const NO_VALUE: Uint8Array = encodeValue("nothing", undefined);

export function callOf(
  { action, args, inputs, id }: Step,
  earlier: readonly Uint8Array[],
  folder: string,
  cpus: number,
  variables: Call[7],
): Call {
  return [action as TaskName, args, inputs, earlier, id, folder, cpus, variables];
}

export function argvOf({ args, inputs }: Step, earlier: readonly Uint8Array[] = []): string[] {
  return (decode(args, inputs, earlier) as unknown[]).map((word, at) => {
    if (typeof word === "string" || typeof word === "number") return String(word);
    throw new DroverError(`word ${at + 1} of the command is neither a string nor a number`);
  });
}

/** Whether it is a command whose program is a WASI module. */
export function runsModule({ action, args, inputs }: Step): boolean {
  return action === "command" && isModule(String((decode(args, inputs.map(() => [])) as unknown[])[0]));
}

async function runStep(step: Step, folder: string, runner: StepRunner, earlier: Uint8Array[]): Promise<Uint8Array> {
  const { action, files = [] } = step;
  if (action === "text") {
    return encodeValue(
      "the text",
      (await Promise.all(arrivals(files[0]!, folder).map(({ from }) => readFile(onDisk(from), "utf8")))).join(""),
    );
  }
  for (const link of files) await deliver(link, folder, runner.copyOptions);
  if (action === "save") return encodeValue("the text", files[0]!.to);
  if (action !== "command") return await runner.call(step, earlier);
  await runner.command(step, argvOf(step, earlier));
  return NO_VALUE;
}

/** Gives the value of the last step. */
export async function runSteps({ steps, folder }: Unit, runner: StepRunner): Promise<Uint8Array> {
  const values: Uint8Array[] = [];
  for (const step of steps) values.push(await runStep(step, folder, runner, values));
  return values.at(-1)!;
}

/** What an earlier attempt left must not pass for this one's output. */
export async function openFolder({ folder, isShared }: Unit): Promise<void> {
  if (mkdirSync(folder, { recursive: true }) !== undefined || isShared) return;
  await removeTree(folder);
  mkdirSync(folder);
}

/** After a success. The folder of a failed unit stays, to be looked at. */
export async function closeFolder({ folder, isShared, outputs }: Unit): Promise<void> {
  const missing = missingOutput(folder, outputs);
  if (missing !== undefined) throw new FileError(`it did not make its declared output ${missing}`);
  if (!outputs && !isShared) await removeTree(folder);
}
