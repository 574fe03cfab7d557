// Reads a file of shell commands, one a line, and makes sure that it is not a DAG.
import { distance } from "fastest-levenshtein";
import process from "node:process";
import { crc32 } from "node:zlib";
import { formatCount } from "../../base/units.ts";
import { Problems, quoted } from "../problems.ts";
import type { Input } from "../../base/read-file.ts";
import { type DefaultRequest, MOST_TASKS } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { findProgram } from "../../runners/process/lookup.ts";
import { commandId, graphOf } from "./ids.ts";
import { checkArgument, filledLines } from "./input.ts";
import { MODULE_LINE_PROBLEM, moduleSpec, runsModule } from "./module-line.ts";
import { TextColumn } from "./text-column.ts";

const NO_OPTIONS: TaskOptions = {};
const DAG_RECORD = /^(TASK|EDGE)(\s|$)|^#@\s+\d+\s+\S+\s+\S/i;
const DAGMAN_RECORD = /^(JOB|PARENT|SUBDAG|SPLICE)\s/;
const SHORT_WORD = /^([a-z:]{3,5}|(TASK|EDGE)[^\s=]*)(?=\s)/i;
/** The first word that is not an assignment, after any `cd DIR &&`. */
const PROGRAM = /^[({\s]*(?:cd\s+\S+\s*(?:&&|;)\s*)?(?:\w+=\S*\s+)*([^\s;&|<>()]+)/;
const SCRIPT_PROBLEM = "this is a script; if its lines are independent and may run at once, remove the #! line";
const BLOCK_END = /^(done|fi|esac|\})\s*($|[;<>|&#])/;
const BLOCK_PROBLEM = "this ends a block that began on another line, but each command must be one line";
/** A line that does nothing but change its own shell. */
const SETS_UP_SHELL = /^((cd|export|source|\.|module\s+(load|add)|conda\s+activate)\s[^;&|<>]*|\w+=[^\s;&|<>]*)$/;

export interface CommandList extends Workflow {
  readonly warning?: string;
}

function sortedLetters(word: string): string {
  return [...word].sort().join("");
}

function mistypedKeyword(word: string): string | undefined {
  const upper = word.toUpperCase();
  const keyword = ["TASK", "EDGE"].find((each) =>
    word.startsWith(each) || distance(upper, each) === 1 || sortedLetters(upper) === sortedLetters(each)
  );
  // Real programs have such names too: dask, taskset.
  return keyword && !findProgram(word, process.env.PATH) ? keyword : undefined;
}

function commandSpec(command: string): TaskSpec {
  if (runsModule(command)) return moduleSpec(command)!;
  return { argv: ["/bin/sh", "-c", command], options: NO_OPTIONS, program: PROGRAM.exec(command)?.[1] };
}

function* idsOf(commands: TextColumn): Generator<string> {
  for (let at = 0; at < commands.size; at++) yield commandId(commands.at(at));
}

/** Undefined if the input has a DAG's records. */
export function readCommandList(input: Input, defaults: DefaultRequest): CommandList | undefined {
  const problems = new Problems(input.name);
  const commands = new TextColumn();
  const firstWords = new Set<string>();
  let digest = 0;
  let warning: string | undefined;
  for (const [text, line] of filledLines(input, problems)) {
    if (DAG_RECORD.test(text) || DAGMAN_RECORD.test(text)) return undefined;
    if (line === 1 && text.startsWith("#!")) problems.add(line, SCRIPT_PROBLEM);
    if (text.startsWith("#")) continue;
    const word = SHORT_WORD.exec(text)?.[0];
    if (word && !firstWords.has(word)) {
      firstWords.add(word);
      const keyword = mistypedKeyword(word);
      if (keyword) problems.add(line, `${quoted(word)} is not a program on PATH, and looks like a mistyped ${keyword}`);
    }
    if (/(?<!\\)\\$/.test(text)) problems.add(line, "the line ends in a backslash, but each command must be one line");
    if (BLOCK_END.test(text)) problems.add(line, BLOCK_PROBLEM);
    if (!warning && SETS_UP_SHELL.test(text)) {
      warning = `${input.name}:${line}: ${quoted(text)} does nothing for the other lines, as each has its own shell; ` +
        "join lines with &&, or do this before you start drover";
    }
    if (runsModule(text) && !moduleSpec(text)) problems.add(line, MODULE_LINE_PROBLEM);
    checkArgument(text, line, problems);
    if (commands.size === MOST_TASKS) {
      throw problems.fatal(line, `a list may have at most ${formatCount(MOST_TASKS)} commands`);
    }
    commands.push(text);
    digest = crc32(`${text}\n`, digest);
  }
  problems.throwIfAny();
  const graph = graphOf(idsOf(commands), commands.size, defaults);
  return { graph, digest, warning, spec: (task) => commandSpec(commands.at(task)) };
}
