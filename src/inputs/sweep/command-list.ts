// Reads a file of shell commands, one a line, and makes sure that it is not a DAG.
import { distance } from "fastest-levenshtein";
import process from "node:process";
import { crc32 } from "../../../ffi/checksum.ts";
import { shellQuote } from "../../base/shell.ts";
import { formatCount } from "../../base/units.ts";
import { Problems, quoted } from "../problems.ts";
import type { OpenFile } from "../../base/read-file.ts";
import { type DefaultRequest, MOST_TASKS } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { findProgram } from "../../runners/process/lookup.ts";
import { whyIncomplete } from "../shell-line.ts";
import { Warnings } from "../warnings.ts";
import { commandSpec } from "./command-spec.ts";
import { commandId, graphOf } from "./ids.ts";
import { checkArgument, filledLines } from "./input.ts";
import { MODULE_LINE_PROBLEM, moduleSpec, runsModule } from "./module-line.ts";
import { TextColumn } from "./text-column.ts";

export const FORMAT_LIST_ADVICE = "If every line is a command that can run by itself, add --format list";

const DAG_RECORD = /^(TASK|EDGE)(\s|$)|^#@\s+\d+\s+\S+\s+\S/i;
const SHORT_WORD = /^([a-z:]{3,5}|(TASK|EDGE)[^\s=]*)(?=\s)/i;
/** A line that does nothing but change its own shell. */
const SETS_UP_SHELL =
  /^((cd|export|source|set|ulimit|\.|module\s+(load|add)|conda\s+activate)\s[^;&|<>]*|\w+=[^\s;&|<>]*)$/;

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

function* idsOf(commands: TextColumn): Generator<string> {
  for (let at = 0; at < commands.size; at++) yield commandId(commands.at(at));
}

/** `firstWords` holds those that have been looked up already. */
function whyNoCommand(text: string, firstWords: Set<string>): string | undefined {
  const incomplete = whyIncomplete(text);
  if (incomplete) return `${incomplete}, but each command must be one line`;
  const word = SHORT_WORD.exec(text)?.[0];
  if (!word || firstWords.has(word)) return undefined;
  firstWords.add(word);
  const keyword = mistypedKeyword(word);
  return keyword && `${quoted(word)} is not a program on PATH, and looks like a mistyped ${keyword}`;
}

/** Undefined if the input has a DAG's records. With `isSurelyList`, nothing is refused for how it looks. */
export function readCommandList(
  input: OpenFile,
  defaults: DefaultRequest,
  isSurelyList: boolean,
): Workflow | undefined {
  const [problems, warnings] = [new Problems(input.name), new Warnings(input.name)];
  const commands = new TextColumn();
  const firstWords = new Set<string>();
  let [digest, hasWarnedOfSetUp] = [0, false];
  for (const [text, line] of filledLines(input, problems, warnings)) {
    if (!isSurelyList && DAG_RECORD.test(text)) return undefined;
    if (text.startsWith("#")) continue;
    const problem = isSurelyList ? undefined : whyNoCommand(text, firstWords);
    if (problem) {
      const script = `If this is a script, run it as one: bash ${shellQuote(input.name)}`;
      problems.advice = `${script}\n${FORMAT_LIST_ADVICE}`;
      problems.add(line, problem);
    }
    if (!hasWarnedOfSetUp && SETS_UP_SHELL.test(text)) {
      hasWarnedOfSetUp = true;
      const fix = "join lines with &&, or do this before you start drover";
      warnings.add(line, `${quoted(text)} does nothing for the other lines, as each has its own shell; ${fix}`);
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
  return {
    graph,
    digest,
    warnings: warnings.list(),
    spec: (task) => commandSpec(commands.at(task)),
    namesOf: (task) => [commands.at(task)],
  };
}
