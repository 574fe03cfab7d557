// Turns the commands of one process into what a worker needs to run it.
import { basename, isAbsolute, normalize, resolve } from "node:path";
import type { StreamFiles, TaskFiles } from "../../../engine/graph/task.ts";
import type { FileCopy } from "../../../system/copy.ts";
import { quoted } from "../../problems.ts";
import { pathFrom } from "../sources.ts";
import type { SubmitCommand } from "./commands.ts";
import { evaluate } from "./expressions.ts";
import type { SubmittedProcess } from "./process.ts";
import { amountOf } from "./requests.ts";
import { parseArguments, parseBoolean, parseEnvironment, parseFileList, parseRemaps } from "./syntax.ts";

export interface CondorJob {
  argv: string[];
  cwd?: string;
  env?: Record<string, string>;
  /** The patterns of `getenv`. */
  getenv?: string;
  streams?: StreamFiles;
  /** If given, the job runs in a scratch folder. */
  transfer?: FileTransfer;
  /** It runs in place even if its executable has no run bit. Otherwise that takes a transfer, which sets the bit. */
  staysInPlace?: boolean;
  /** It is run again at once, up to `count` times, unless the expression `until` is true of its ExitCode. */
  retries?: { count: number; until?: string };
  isNoop?: boolean;
}

export interface FileTransfer
  extends Pick<TaskFiles, "inputs" | "outputs" | "newFilesTo" | "remaps" | "onlyOnSuccess"> {
  readonly leavesExecutable?: boolean;
}

const URL_START = /^[a-z][a-z\d+.-]*:\/\//i;
/** HTCondor's DEFAULT_JOB_MAX_RETRIES. */
const USUAL_RETRIES = 2;

function checkPath(process: SubmittedProcess, command: SubmitCommand, path: string): string {
  return URL_START.test(path) ? process.refuse(command, `has a URL, which is not supported: ${quoted(path)}`) : path;
}

function pathOf(process: SubmittedProcess, command: SubmitCommand): string | undefined {
  const path = process.get(command);
  return path && checkPath(process, command, path);
}

function copiesOf(process: SubmittedProcess, command: SubmitCommand): FileCopy[] | undefined {
  const list = process.get(command);
  if (list === undefined) return undefined;
  const keepsPaths = process.flag("preserve_relative_paths");
  return parseFileList(list).map((from) => {
    const path = normalize(checkPath(process, command, from)).replace(/\/$/, "");
    return keepsPaths && !isAbsolute(path) && !path.startsWith("..") ? { from: path, to: path } : { from, to: "./" };
  });
}

function remapsOf(process: SubmittedProcess): FileTransfer["remaps"] {
  const command = "transfer_output_remaps", text = process.get(command);
  if (text === undefined) return undefined;
  const remaps = parseRemaps(text, process.placeOf(command));
  for (const path of Object.values(remaps)) checkPath(process, command, path);
  return remaps;
}

/** All hosts of a run share its files, so IF_NEEDED transfers only for a job that says something of transfers. */
function transferOf(process: SubmittedProcess, isAskedFor: boolean): FileTransfer | undefined {
  const [inputs, more] = [copiesOf(process, "transfer_input_files"), copiesOf(process, "public_input_files")];
  const [outputs, remaps] = [copiesOf(process, "transfer_output_files"), remapsOf(process)];
  const when = process.get("when_to_transfer_output");
  if (!isAskedFor && !inputs && !more && !outputs && !remaps && !when) return undefined;
  // A folder comes back as a whole, so a file in it that is remapped must be named apart.
  const isInFolder = (name: string): boolean =>
    outputs!.some(({ from }) => name.startsWith(`${from.replace(/\/$/, "")}/`) && name !== from);
  const inner = outputs && Object.keys(remaps ?? {}).filter(isInFolder).map((from) => ({ from, to: "./" }));
  return {
    inputs: [...inputs ?? [], ...more ?? []],
    outputs: outputs && [...inner!, ...outputs],
    newFilesTo: outputs ? undefined : ".",
    remaps,
    onlyOnSuccess: when?.toUpperCase() === "ON_SUCCESS" || undefined,
    leavesExecutable: process.get("shell") !== undefined || process.flag("transfer_executable") === false || undefined,
  };
}

function argvOf(process: SubmittedProcess, transfer: FileTransfer | undefined): string[] {
  const shell = process.get("shell");
  if (shell !== undefined) return ["/bin/sh", "-c", shell];
  const given = pathOf(process, "executable") ?? process.refuse("executable", "is missing");
  const words = parseArguments(process.get("arguments") ?? "", process.placeOf("arguments"));
  if (isAbsolute(given)) return [given, ...words];
  const isAmongInputs = transfer?.leavesExecutable &&
    transfer.inputs!.some(({ from }) => basename(from) === normalize(given));
  return [isAmongInputs ? `./${given}` : resolve(process.folder, given), ...words];
}

function retriesOf(process: SubmittedProcess): CondorJob["retries"] {
  const count = amountOf(process, "max_retries"), given = process.get("retry_until");
  if (given === undefined) return count ? { count } : undefined;
  evaluate(given, process.placeOf("retry_until"));
  return { count: count ?? USUAL_RETRIES, until: /^-?\d+$/.test(given) ? `ExitCode == ${given}` : given };
}

/** Refuses a job that drover cannot run as HTCondor would. */
export function jobOf(process: SubmittedProcess): CondorJob {
  const universe = process.get("universe")?.toLowerCase() ?? "vanilla";
  if (!/^(vanilla|local|scheduler)$/.test(universe)) {
    process.refuse("universe", `${quoted(universe)} is not supported; vanilla, local and scheduler are`);
  }
  const mode = process.get("should_transfer_files")?.toUpperCase() ?? "IF_NEEDED";
  const isAskedFor = mode === "IF_NEEDED"
    ? undefined
    : parseBoolean(mode) ?? process.refuse("should_transfer_files", "must be YES, NO or IF_NEEDED");
  const possibleTransfer = transferOf(process, isAskedFor === true);
  const staysInPlace = universe !== "vanilla" || isAskedFor === false;
  const transfer = staysInPlace ? undefined : possibleTransfer;
  // Absent fields are left out, since the job travels to a worker for every task.
  const job: CondorJob = { argv: argvOf(process, transfer) };
  if (transfer) job.transfer = transfer;
  if (staysInPlace) job.staysInPlace = true;

  const home = pathFrom(process.folder, pathOf(process, "initialdir") ?? ".");
  const remote = transfer ? undefined : pathOf(process, "remote_initialdir");
  if (home !== "." || remote) job.cwd = remote ? resolve(home, remote) : home;
  const [stdin, stdout, stderr] = (["input", "output", "error"] as const).map((command) => {
    const path = pathOf(process, command);
    return path && remote ? resolve(home, path) : path;
  });
  if (stdin || stdout || stderr) job.streams = { stdin, stdout, stderr };

  const [environment, getenv, retries] = [process.get("environment"), process.get("getenv"), retriesOf(process)];
  if (environment) job.env = parseEnvironment(environment, process.placeOf("environment"));
  if (getenv && parseBoolean(getenv) !== false) job.getenv = parseBoolean(getenv) ? "*" : getenv;
  if (retries) job.retries = retries;
  if (process.flag("noop_job")) job.isNoop = true;
  return job;
}
