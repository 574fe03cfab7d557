// The rescue file alone says what is done: an empty first line, then a `DONE id` line for each finished task.
// That is pegasus-mpi-cluster's format, except that our last line ends in a line feed, which shows it is whole.
import { Buffer } from "node:buffer";
import { ByteWriter } from "../../base/byte-writer.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { LINE_FEED, wholeLinePieces } from "../../base/lines.ts";
import { counted } from "../../base/units.ts";
import { Finding } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { EarlierWork, Workflow } from "../graph/workflow.ts";
import type { Disk, ReadableFile } from "./disk.ts";

const LINES_PER_WRITE = 8192;
const DONE_PREFIX = Buffer.from("DONE ");
const DAMAGED_SUFFIX = ".damaged";
const CUT_OFF_WARNING = "ignoring the last line, which has no line feed and may have been cut off";

export interface RescueContents {
  /** Ids that the graph does not have. They stay in the file, in case their tasks come back. */
  readonly unknownIds: Set<string>;
  /** It has a repeated, damaged or unfinished line, so it must be written anew before more is added. */
  readonly isUntidy: boolean;
  readonly isDamaged: boolean;
  readonly warnings: string[];
}

/** Lines that are on their way to the file. */
export class DoneLines {
  private readonly out = new ByteWriter(4096);
  /** Tasks, and the ids of those that the graph may not have. */
  private entries: (number | string)[] = [];

  constructor(private readonly graph: Graph) {}

  get count(): number {
    return this.entries.length;
  }

  add(taskOrId: number | string): void {
    this.entries.push(taskOrId);
  }

  /** The bytes are the caller's to keep. */
  take(): Buffer {
    const { entries, graph, out } = this;
    this.entries = [];
    for (let at = 0; at < entries.length; at++) {
      const entry = entries[at]!;
      out.putBytes(DONE_PREFIX, 0, DONE_PREFIX.length);
      if (typeof entry === "number") graph.copyId(entry, out);
      else out.putText(entry);
      out.putByte(LINE_FEED);
    }
    return Buffer.from(out.take());
  }
}

/** Without one, a run starts afresh. */
export function hasRescue(disk: Disk, path: string): boolean {
  const file = trying(`read ${path}`, () => disk.openToRead(path));
  file?.close();
  return file !== undefined;
}

/** Such a file is sound but would read as damage from end to end, and all its tasks would run again. */
function refuseOtherForms(path: string, start: Buffer): void {
  const text = start.toString("latin1", 0, 4096);
  if (/^(\xff\xfe|\xfe\xff)|^(\0?\s)*\0?D\0O\0N\0E/.test(text)) {
    throw new Refusal(`${path}:1: the file is in UTF-16; save it as UTF-8`);
  }
  if (/^[^\n]*\rDONE /.test(text)) {
    throw new Refusal(`${path}:1: lines end in a carriage return alone; save the file with LF or CRLF line ends`);
  }
}

function* piecesOf(file: ReadableFile, path: string): Generator<Buffer> {
  let offset = 0;
  try {
    yield* wholeLinePieces((buffer) => {
      const count = trying(`read ${path}`, () => file.read(buffer, offset));
      offset += count;
      return count;
    });
  } finally {
    file.close();
  }
}

/**
 * Marks the tasks that the file lists as done. Undefined if there is no file. In a graph that `grows`, any
 * unfinished last line could be the start of the id of a task to come.
 */
export function readRescue(disk: Disk, path: string, graph: Graph, grows = false): RescueContents | undefined {
  const file = trying(`read ${path}`, () => disk.openToRead(path));
  if (!file) return undefined;
  const { core } = graph;
  const [unknownIds, warnings] = [new Set<string>(), new Array<string>()];
  let [hasRepeats, isTerminated, damagedLines, firstDamagedLine, firstLine] = [false, false, 0, 0, 1];
  const ignoreLastLine = (line: number): void => void warnings.push(`${path}:${line}: ${CUT_OFF_WARNING}`);
  core.onFinding = (kind, line, text) => {
    if (kind === Finding.repeatedDone) hasRepeats = true;
    else if (kind === Finding.unknownTask && !/[\p{Cc}\ufffd]/u.test(text)) unknownIds.add(text);
    else if (kind === Finding.cutOff || (!isTerminated && /^D(O(NE?)?)?$/.test(text))) ignoreLastLine(line);
    else if (++damagedLines === 1) firstDamagedLine = line;
  };
  for (const piece of piecesOf(file, path)) {
    if (firstLine === 1) refuseOtherForms(path, piece);
    isTerminated = piece.at(-1) === LINE_FEED;
    if (grows && !isTerminated) ignoreLastLine(firstLine);
    else core.exports.scanRescue(core.post(piece), firstLine);
    firstLine = core.exports.linesScanned() + 1;
  }
  const isDamaged = damagedLines > 0;
  if (isDamaged) {
    warnings.push(
      `${path}:${firstDamagedLine}: ignoring ${counted(damagedLines, "damaged line")}; tasks that were listed there ` +
        `will run again, and the file as it was is kept as ${path}${DAMAGED_SUFFIX}`,
    );
  }
  return { unknownIds, warnings, isDamaged, isUntidy: hasRepeats || !isTerminated || isDamaged };
}

/** Takes another tool's record in place of a rescue file. The result is untidy, so that it gets written as one. */
function adoptEarlierWork({ file, ids }: EarlierWork, graph: Graph): RescueContents {
  const unknownIds = new Set<string>();
  for (const id of ids) {
    const task = graph.find(id);
    if (task === undefined) unknownIds.add(id);
    else graph.markDone(task);
  }
  const warnings = [`going on from ${file}, with ${counted(ids.size, "task")} done; --skip-rescue starts afresh`];
  return { unknownIds, warnings, isDamaged: false, isUntidy: true };
}

/** Marks what the rescue file lists as done or, if there is none yet, what another tool has done. */
export function readDoneTasks(disk: Disk, path: string, workflow: Workflow): RescueContents | undefined {
  const { graph, grows, ownerOf, earlierWork } = workflow;
  return readRescue(disk, path, graph, grows || ownerOf !== undefined) ??
    (earlierWork && adoptEarlierWork(earlierWork, graph));
}

/** What looks like damage may be a slip in an edit, or a file that was never a rescue file. */
export function keepDamagedRescue(disk: Disk, path: string): void {
  trying(`write ${path}${DAMAGED_SUFFIX}`, () => {
    const copy = disk.openToAppend(`${path}${DAMAGED_SUFFIX}`);
    copy.truncate(0);
    for (const piece of piecesOf(disk.openToRead(path)!, path)) copy.append(piece);
    copy.close();
  });
}

/** Replaces the file in one step with a line for each done task and each of `otherIds`. */
export function rewriteRescue(disk: Disk, path: string, graph: Graph, otherIds: Iterable<string>): void {
  trying(`write ${path}`, () => {
    const old = disk.openToAppend(path);
    old.close();
    if (!old.isRegular) return;
    const file = disk.openToAppend(`${old.path}.new`);
    file.truncate(0);
    file.append("\n");
    const lines = new DoneLines(graph);
    for (const id of otherIds) lines.add(id);
    for (let task = 0; task < graph.size; task++) {
      if (graph.stateOf(task) === State.done) lines.add(task);
      if (lines.count >= LINES_PER_WRITE) file.append(lines.take());
    }
    file.append(lines.take());
    file.sync();
    file.close();
    disk.rename(file.path, old.path);
  });
}
