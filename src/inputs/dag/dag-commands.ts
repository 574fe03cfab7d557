// The text of a DAG's tasks, kept as the bytes that the core split. A command becomes objects only when it runs.
import type { Buffer } from "node:buffer";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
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

export class DagCommands {
  private readonly pieces: CommandPiece[] = [];
  private readonly optionSets = new Map<string, TaskOptions>();

  keep(piece: CommandPiece): void {
    if (piece.offsets.length > 1) this.pieces.push(piece);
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
      argv: text.toString("utf8", command, offsets[at + 3]! - 1).split("\0"),
      options: this.optionsIn(text, options, command),
      recordId: record === options ? undefined : text.toString("utf8", record, options),
    };
  }

  optionWords(task: number): string[] {
    const { firstTask, text, offsets } = this.pieceOf(task), at = 3 * (task - firstTask);
    return text.toString("utf8", offsets[at + 1], offsets[at + 2]).split("\0").slice(0, -1);
  }

  private pieceOf(task: number): CommandPiece {
    let [low, high] = [0, this.pieces.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.pieces[middle]!.firstTask <= task) low = middle;
      else high = middle - 1;
    }
    return this.pieces[low]!;
  }
}
