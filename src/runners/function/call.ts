// Calls a function on the thread that this is.
import { mkdirSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { DroverError } from "../../base/errors.ts";
import { describeThrown, type Thrown } from "./stack.ts";
import { findTask, isImported, type TaskName } from "./tasks.ts";
import { decode, encodeValue, type Input } from "./values.ts";

export type Call = readonly [
  task: TaskName,
  args: Uint8Array,
  inputs: readonly Input[],
  /** The values of the unit's earlier steps. */
  earlier: readonly Uint8Array[],
  id: string,
  folder: string,
  cpus: number,
  variables?: Readonly<Record<string, string>>,
];

export type Returned = Uint8Array | Thrown;

/** Output: the descriptor, and the bytes or text. */
export type Printed = readonly [fd: 1 | 2, data: string | Uint8Array];

export interface Context {
  /** The node's id. */
  readonly id: string;
  /** The absolute path of its working folder. Threads share one current folder, so join this to file names. */
  readonly folder: string;
  /** How many CPUs are reserved for it. */
  readonly cpus: number;
}

let current: Call | undefined;
let hasMadeFolder = false;

/** What a function may know about the node that it runs as. */
export function context(): Context {
  if (!current) throw new DroverError("context() is for use inside a task");
  const [, , , , id, folder, cpus] = current;
  return {
    id,
    cpus,
    get folder(): string {
      mkdirSync(folder, { recursive: true });
      hasMadeFolder = true;
      return folder;
    },
  };
}

/** Whether a function has asked for its folder since this was last called. */
export function takeFolderMark(): boolean {
  const wasMade = hasMadeFolder;
  hasMadeFolder = false;
  return wasMade;
}

function failure([[, , name], args, inputs, earlier]: Call, error: unknown): Thrown {
  const { summary, text } = describeThrown(error);
  const brief = { depth: 1, maxArrayLength: 4, maxStringLength: 60, breakLength: Infinity };
  try {
    // Decoded again, since the function may have changed its own copy.
    const shown = (decode(args, inputs, earlier) as unknown[]).slice(0, 8).map((arg) => inspect(arg, brief));
    return { summary, text: `${text}\n    in ${name}(${shown.join(", ").replace(/\s+/g, " ").slice(0, 300)})` };
  } catch {
    return { summary, text };
  }
}

function encodeResult(result: unknown): Uint8Array {
  return encodeValue("its result", result);
}

function invoke(call: Call): Returned | Promise<Returned> {
  try {
    const result = findTask(call[0]).invoke(decode(call[1], call[2], call[3]) as unknown[]);
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") return encodeResult(result);
    return Promise.resolve(result).then(encodeResult).catch((error) => failure(call, error));
  } catch (error) {
    return failure(call, error);
  }
}

async function invokeWith(variables: Readonly<Record<string, string>>, call: Call): Promise<Returned> {
  const before = Object.keys(variables).map((name) => [name, process.env[name]] as const);
  Object.assign(process.env, variables);
  const returned = await invoke(call);
  for (const [name, value] of before) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  return returned;
}

/** Never throws. A function that does not wait for anything is called without a promise, which is much quicker. */
export function callTask(call: Call, whileImporting: (isImporting: boolean) => void): Returned | Promise<Returned> {
  current = call;
  const run = (): Returned | Promise<Returned> => call[7] ? invokeWith(call[7], call) : invoke(call);
  if (isImported(call[0])) return run();
  whileImporting(true);
  return import(pathToFileURL(call[0][0]).href).finally(() => whileImporting(false)).then(run, describeThrown);
}
