// A sweep written out, as shell commands or as a DAG.
import { Refusal } from "../../base/errors.ts";
import { shellJoin, shellQuote } from "../../base/shell.ts";
import { quoted } from "../problems.ts";
import type { DefaultRequest } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import type { Sweep } from "./sweep.ts";

const PIECE_LENGTH = 1 << 16;

/** Joins lines into pieces of about 64 KiB, to save system calls. */
export function* inPieces(lines: Iterable<string>): Generator<string> {
  let piece = "";
  for (const line of lines) {
    piece += `${line}\n`;
    if (piece.length < PIECE_LENGTH) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}

function assignments({ env = {} }: TaskOptions): string[] {
  return Object.entries(env).map((pair) => pair.join("="));
}

export function commandLine({ argv, options }: TaskSpec): string {
  const command = shellJoin(options.env ? ["env", ...assignments(options), ...argv] : argv);
  return options.cwd === undefined ? command : `(cd ${shellQuote(options.cwd)} && ${command})`;
}

export function* commandLines(sweep: Sweep): Generator<string> {
  for (let task = 0; task < sweep.size; task++) yield commandLine(sweep.spec(task));
}

/** In a DAG a backslash escapes inside quotes too, so a shell's quoting would not do. */
function dagWord(word: string): string {
  if (word.includes("\n")) throw new Refusal(`a DAG cannot hold the line break in ${quoted(word)}`);
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&")}"`;
}

export function* dagLines(
  sweep: Sweep,
  defaults: DefaultRequest,
  { tries, timeout }: Pick<TaskOptions, "tries" | "timeout">,
): Generator<string> {
  const { graph } = sweep.workflow(defaults);
  for (let task = 0; task < sweep.size; task++) {
    const { argv, options } = sweep.spec(task);
    const { cpus, memory, gpus, retryDelay } = defaults;
    const stated = Object.entries({
      "-c": cpus,
      "-m": memory,
      "-g": gpus,
      "-t": tries,
      "--retry-delay": retryDelay === undefined ? undefined : `${retryDelay}s`,
      "--timeout": timeout ? `${timeout}s` : undefined,
      "--ranks": options.ranks,
      "--cwd": options.cwd,
    })
      .flatMap(([flag, value]) => value === undefined ? [] : [flag, `${value}`]);
    const paths = Object.entries({ "--input": options.inputs, "--reads": options.reads, "--writes": options.writes })
      .flatMap(([flag, list = []]) => list.flatMap((path) => [flag, path]));
    const uses = Object.entries(defaults.uses ?? {}).flatMap(([name, amount]) => ["--uses", `${name}=${amount}`]);
    const words = [...stated, ...uses, ...paths, ...assignments(options).flatMap((text) => ["--env", text]), ...argv];
    yield `TASK ${graph.id(task)} ${words.map(dagWord).join(" ")}`;
  }
}
