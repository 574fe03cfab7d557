// The text of a DAG's tasks, kept as the bytes that the core split. A command becomes objects only when it runs.
import { type Buffer, isAscii } from "node:buffer";
import { type EncodedCommand, type TaskOptions, type TaskSpec, wordsOf } from "../../engine/graph/task.ts";
import { parseTaskOptions } from "./task-options.ts";

const NO_OPTIONS: TaskOptions = {};
const OPTION_SETS_CACHED = 4096;

export interface CommandPiece {
  readonly firstTask: number;
  /** Words end in NUL. */
  readonly text: Buffer;
  /** For each task, where its record id, options and command start; last, the length of the text. */
  readonly offsets: Int32Array;
}

interface KeptPiece extends CommandPiece {
  readonly endTask: number;
  readonly isAscii: boolean;
}

function isWordAt(text: Buffer, start: number, word: string): boolean {
  for (let at = 0; at < word.length; at++) if (text[start + at] !== word.charCodeAt(at)) return false;
  return text[start + word.length] === 0;
}

export class DagCommands {
  private readonly pieces: KeptPiece[] = [];
  private lastPiece: KeptPiece | undefined;
  /** Most tasks have the same program as the one before, and so can share the string. */
  private lastProgram = "";
  private readonly optionSets = new Map<string, TaskOptions>();

  keep(piece: CommandPiece): void {
    const { firstTask, text, offsets } = piece, endTask = firstTask + (offsets.length - 1) / 3;
    if (endTask > firstTask) this.pieces.push({ firstTask, text, offsets, endTask, isAscii: isAscii(text) });
  }

  /** Tasks mostly repeat a few sets of options, which are parsed once. */
  optionsIn(text: Buffer, start: number, end: number): TaskOptions {
    if (start === end) return NO_OPTIONS;
    const words = text.toString("utf8", start, end - 1);
    let options = this.optionSets.get(words);
    if (options) return options;
    options = parseTaskOptions(words.split("\0"));
    // No other task can write the same file.
    if (options.writes) return options;
    if (this.optionSets.size === OPTION_SETS_CACHED) this.optionSets.clear();
    this.optionSets.set(words, options);
    return options;
  }

  spec(task: number): TaskSpec {
    const { firstTask, text, offsets } = this.pieceOf(task);
    const at = 3 * (task - firstTask);
    const [record, options, command] = [offsets[at]!, offsets[at + 1]!, offsets[at + 2]!];
    return {
      argv: wordsOf({ text, start: command, end: offsets[at + 3]! }),
      options: this.optionsIn(text, options, command),
      recordId: record === options ? undefined : text.toString("utf8", record, options),
    };
  }

  /** Undefined too for a task that the file does not have, such as one that was added to the run. */
  encodedCommand(task: number): EncodedCommand | undefined {
    if (this.pieces.length === 0) return undefined;
    const { firstTask, endTask, text, offsets, isAscii } = this.pieceOf(task);
    if (task >= endTask || !isAscii) return undefined;
    const at = 3 * (task - firstTask), start = offsets[at + 2]!, end = offsets[at + 3]!;
    if (!isWordAt(text, start, this.lastProgram)) {
      this.lastProgram = text.toString("utf8", start, text.indexOf(0, start));
    }
    return { text, start, end, program: this.lastProgram, options: this.optionsIn(text, offsets[at + 1]!, start) };
  }

  optionWords(task: number): string[] {
    const { firstTask, text, offsets } = this.pieceOf(task), at = 3 * (task - firstTask);
    return text.toString("utf8", offsets[at + 1], offsets[at + 2]).split("\0").slice(0, -1);
  }

  private pieceOf(task: number): KeptPiece {
    const { lastPiece } = this;
    if (lastPiece && task >= lastPiece.firstTask && task < lastPiece.endTask) return lastPiece;
    let [low, high] = [0, this.pieces.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.pieces[middle]!.firstTask <= task) low = middle;
      else high = middle - 1;
    }
    return this.lastPiece = this.pieces[low]!;
  }
}
