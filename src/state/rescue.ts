// The rescue file alone says what is done: an empty first line, then a `DONE id` line for each finished task.
// That is pegasus-mpi-cluster's format, except that our last line ends in a line feed, which shows it is whole.
import { trying } from "../base/errors.ts";
import { wholeLinePieces } from "../base/lines.ts";
import { counted } from "../base/units.ts";
import { Finding } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Disk } from "./disk.ts";

const EXAMPLES_SHOWN = 3;
const LINES_PER_WRITE = 8192;
const LINE_FEED = 10;

export interface RescueContents {
  /** Ids that the graph does not have. They stay in the file, in case their tasks come back. */
  readonly unknownIds: Set<string>;
  /** It has a repeated, damaged or unfinished line, so it must be written anew before more is added. */
  readonly isUntidy: boolean;
  readonly warnings: string[];
}

export function doneLine(id: string): string {
  return `DONE ${id}\n`;
}

/** "a, b, c and 7 more". */
export function someOf(examples: readonly (string | number)[], total: number = examples.length): string {
  const shown = examples.slice(0, EXAMPLES_SHOWN).join(", ");
  return total > EXAMPLES_SHOWN ? `${shown} and ${total - EXAMPLES_SHOWN} more` : shown;
}

/** Marks the tasks that the file lists as done. Undefined if there is no file. */
export function readRescue(disk: Disk, path: string, graph: Graph): RescueContents | undefined {
  const file = trying(`read ${path}`, () => disk.openToRead(path));
  if (!file) return undefined;
  const { core } = graph;
  const [unknownIds, damagedLines, warnings] = [new Set<string>(), new Array<number>(), new Array<string>()];
  let [hasRepeats, isTerminated, offset] = [false, true, 0];
  core.onFinding = (kind, line, text) => {
    if (kind === Finding.repeatedDone) hasRepeats = true;
    else if (kind === Finding.cutOff) {
      warnings.push(`${path}:${line}: the last line, 'DONE ${text}', may be the start of a longer one, and is ignored`);
    } else if (kind === Finding.unknownTask && !/[\0\ufffd]/.test(text)) unknownIds.add(text);
    else damagedLines.push(line);
  };
  const read = (buffer: Uint8Array): number => {
    const count = trying(`read ${path}`, () => file.read(buffer, offset));
    offset += count;
    return count;
  };
  let firstLine = 1;
  for (const piece of wholeLinePieces(read)) {
    core.exports.scanRescue(core.post(piece), firstLine);
    firstLine = core.exports.linesScanned() + 1;
    isTerminated = piece.at(-1) === LINE_FEED;
  }
  file.close();
  if (damagedLines.length > 0) {
    warnings.push(
      `${path}:${damagedLines[0]}: ignoring ${counted(damagedLines.length, "damaged line")}; ` +
        "tasks that were listed there will run again",
    );
  }
  return { unknownIds, warnings, isUntidy: hasRepeats || !isTerminated || damagedLines.length > 0 || offset === 0 };
}

/** Replaces the file in one step with a line for each done task and each of `otherIds`. */
export function rewriteRescue(disk: Disk, path: string, graph: Graph, otherIds: Iterable<string>): void {
  trying(`write ${path}`, () => {
    const old = disk.openToAppend(path);
    old.close();
    if (!old.isRegular) return;
    const file = disk.openToAppend(`${old.path}.new`);
    file.truncate(0);
    let lines = ["\n", ...Array.from(otherIds, doneLine)];
    for (let task = 0; task < graph.size; task++) {
      if (graph.stateOf(task) === State.done && lines.push(doneLine(graph.id(task))) >= LINES_PER_WRITE) {
        file.append(lines.join(""));
        lines = [];
      }
    }
    file.append(lines.join(""));
    file.sync();
    file.close();
    disk.rename(file.path, old.path);
  });
}
