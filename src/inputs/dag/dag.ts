// Reads a DAG file. The core scans the bytes; this file turns its findings into messages and applies the task options.
import { crc32 } from "../../../ffi/checksum.ts";
import { Refusal } from "../../base/errors.ts";
import { wholeLinePieces } from "../../base/lines.ts";
import { type OpenFile, withInputFile } from "../../base/read-file.ts";
import { formatCount } from "../../base/units.ts";
import { describeCycle } from "../../base/wording.ts";
import { Finding, outOfRoom } from "../../engine/graph/core.ts";
import { type DefaultRequest, Graph, MOST_EDGES, MOST_TASKS } from "../../engine/graph/graph.ts";
import { JOIN_PROGRAM } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { type CommandPiece, DagCommands } from "./dag-commands.ts";
import { Problems, quoted } from "../problems.ts";
import { checkText, WORKFLOW_LIMIT } from "../text-file.ts";
import { Warnings } from "../warnings.ts";

/** The length of "TASK a b" and its line feed. It bounds how many tasks a file of a given size can have. */
const SHORTEST_RECORD_BYTES = 9;
const MOST_ID_BYTES_RESERVED = 256 << 20;
const JOIN_BYTE = JOIN_PROGRAM.charCodeAt(0);
const DAGMAN_RECORD = /^(JOB\s+\S+\s+\S|PARENT\s.*\sCHILD\s|SUBDAG\s+EXTERNAL\s|SPLICE\s|SUBMIT-DESCRIPTION\s)/i;

function describeError(kind: number, text: string, detail: number): string {
  switch (kind) {
    case Finding.taskWithoutId:
      return "TASK needs an id and a program";
    case Finding.duplicateTask:
      return `duplicate task ${quoted(text)}, first declared on line ${detail}`;
    case Finding.openQuote:
      return `unclosed quote (${String.fromCharCode(detail)}) in ${quoted(text)}`;
    case Finding.badEdge:
      return `EDGE takes exactly two task ids, a parent and a child: ${quoted(text)}`;
    case Finding.unknownTask:
      return `EDGE names an unknown task, ${quoted(text)}`;
    default:
      return `a line must start with TASK, EDGE or #, not ${quoted(text)}`;
  }
}

/** `text` runs from the start of the word to the end of the line, and `byte` is the character in question. */
function describeWarning(kind: number, text: string, byte: number): string | undefined {
  const char = String.fromCharCode(byte);
  if (kind === Finding.shellOperator) {
    const operator = char === "&" ? "&&" : char;
    return `no shell reads a TASK line, so the program gets ${quoted(operator)} as text; ` +
      "write sh -c '...' around the command, or put the word in quotes if you mean the text";
  }
  if (kind !== Finding.droppedBackslash) return undefined;
  const shown = /\\./u.exec(text.slice(Math.max(0, text.indexOf(`\\${char}`))))![0];
  return `the backslash of ${quoted(shown)} is dropped, even between single quotes; write two to keep one`;
}

export interface DagWorkflow extends Workflow {
  /** The task's options as they were written. */
  optionWords(task: number): string[];
}

/** The refused file has `#@` lines, so it comes from Pegasus. */
export class PegasusDagRefusal extends Refusal {}

class DagReader {
  private readonly commands = new DagCommands();
  private readonly problems: Problems;
  private readonly warnings: Warnings;
  hasPegasusRecords = false;

  constructor(private readonly input: OpenFile, private readonly graph: Graph) {
    this.problems = new Problems(input.name);
    this.warnings = new Warnings(input.name);
    graph.core.onFinding = (kind, line, text, detail) => {
      const warning = describeWarning(kind, text, detail);
      if (warning) return this.warnings.add(line, warning);
      if (kind === Finding.unknownRecord && DAGMAN_RECORD.test(text)) {
        throw this.problems.fatal(line, "this line belongs in an HTCondor DAGMan file, not among TASK and EDGE lines");
      }
      this.problems.add(line, describeError(kind, text, detail));
    };
  }

  read(): DagWorkflow {
    const { input, graph, commands } = this;
    const wasm = graph.core.exports;
    const records = Math.ceil(input.size / SHORTEST_RECORD_BYTES);
    const idBytes = Math.min(input.size, MOST_ID_BYTES_RESERVED);
    wasm.expectDag(Math.min(records, MOST_TASKS + (1 << 18)), Math.min(records, MOST_EDGES + (1 << 18)), idBytes);
    let digest = 0;
    for (const piece of wholeLinePieces(input.read)) {
      const [firstLine, firstTask] = [wasm.linesScanned() + 1, graph.size];
      checkText(piece, firstLine, this.problems);
      this.warnings.findPasted(piece, firstLine);
      digest = crc32(piece, digest);
      const offsets = graph.core.listedArray(wasm.scanDag(graph.core.post(piece), firstLine));
      this.applyOptions({ firstTask, offsets, text: graph.core.copyOf(wasm.textAddress(), offsets.at(-1)!) });
      this.checkLimits();
    }
    wasm.finishDag();
    this.checkForCycle();
    this.problems.throwIfAny();
    const { hasPegasusRecords } = this;
    const warnings = this.warnings.list();
    return {
      graph,
      digest,
      hasPegasusRecords,
      warnings,
      sourceFile: input.name,
      spec: (task) => commands.spec(task),
      encodedCommand: (task) => commands.encodedCommand(task),
      optionWords: (task) => commands.optionWords(task),
    };
  }

  private applyOptions(piece: CommandPiece): void {
    const { text, offsets } = piece;
    this.commands.keep(piece);
    for (let at = 0, task = piece.firstTask; at + 3 < offsets.length; at += 3, task++) {
      const options = offsets[at + 1]!;
      const command = offsets[at + 2]!;
      if (offsets[at] !== options) this.hasPegasusRecords = true;
      const hasProgram = command < offsets[at + 3]! && text[command] !== 0;
      const isJoin = hasProgram && text[command] === JOIN_BYTE && text[command + 1] === 0;
      if (options === command && hasProgram && !isJoin) continue;
      try {
        this.graph.describe(task, this.commands.optionsIn(text, options, command), isJoin);
        if (!hasProgram) throw new Refusal("no program to run");
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.problems.add(this.graph.lineOf(task), `task ${quoted(this.graph.id(task))}: ${error.message}`);
      }
    }
  }

  private checkLimits(): void {
    const wasm = this.graph.core.exports;
    const excess = this.graph.size > MOST_TASKS
      ? `${formatCount(MOST_TASKS)} tasks`
      : this.graph.edgeCount + wasm.earlyEdgeCount() > MOST_EDGES && `${formatCount(MOST_EDGES)} edges`;
    if (excess) throw this.problems.fatal(wasm.linesScanned(), `a workflow may have at most ${excess}`);
  }

  private checkForCycle(): void {
    const found = this.graph.analyse();
    if (!found) return;
    const first = found.indexOf(found.reduce((least, task) => Math.min(least, task)));
    const cycle = [...found.slice(first), ...found.slice(0, first)];
    const line = this.graph.core.exports.lineOfEdge(cycle.at(-1)!, cycle[0]!);
    this.problems.add(line, `this edge closes a cycle: ${describeCycle(cycle, (task) => this.graph.id(task))}`);
  }
}

export function readDag(input: OpenFile, defaults?: DefaultRequest): DagWorkflow {
  const reader = new DagReader(input, new Graph(defaults));
  try {
    return reader.read();
  } catch (error) {
    if (error instanceof Refusal && reader.hasPegasusRecords) throw new PegasusDagRefusal(error.message);
    // The core traps when its memory cannot grow.
    throw error instanceof WebAssembly.RuntimeError ? outOfRoom() : error;
  }
}

export function loadDag(path: string, defaults?: DefaultRequest): Workflow {
  return withInputFile(path, WORKFLOW_LIMIT, (input) => readDag(input, defaults));
}

export function parseDag(bytes: Uint8Array, name: string, defaults?: DefaultRequest): DagWorkflow {
  let position = 0;
  const read = (buffer: Uint8Array): number => {
    const part = bytes.subarray(position, position + buffer.length);
    buffer.set(part);
    position += part.length;
    return part.length;
  };
  return readDag({ name, size: bytes.length, read }, defaults);
}
