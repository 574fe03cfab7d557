// Goes through a submit description as condor_submit does: it sets macros, takes branches, includes files and queues.
import { formatCount } from "../../../base/units.ts";
import { quoted } from "../../problems.ts";
import type { InlineDescription, NodeDefinition } from "../dag.ts";
import {
  DEEPEST_NESTING,
  type FileLine,
  type Ignored,
  Lines,
  MissingFile,
  pathFrom,
  readSource,
  refuse,
  type SourceFile,
} from "../sources.ts";
import { noteIgnored, roleOf } from "./commands.ts";
import { expand, type MacroSource, withEarlierValue } from "./macros.ts";
import { parseQueue, type QueueStatement } from "./queue.ts";
import { parseBoolean } from "./syntax.ts";

const MOST_PROCESSES = 5_000_000;
const MOST_INCLUDES = 1000;
/** What `if version` compares with: the release whose manual this follows. */
const VERSION = [25, 7, 2];
const ASSIGNMENT = /^(\+?[\w.]+)\s*(@?=)\s*(.*)$/s;

type NodeVariables = Readonly<Pick<NodeDefinition, "prepended" | "appended">>;

export interface SubmitSetting extends FileLine {
  /** The name in lower case, with `my.` for +. */
  readonly key: string;
  readonly text: string;
}

/** One `queue` statement, and the macros as they were when it was reached. */
export interface QueueBatch extends QueueStatement {
  readonly settings: ReadonlyMap<string, SubmitSetting>;
  /** The settings that are commands, and have yet to be checked or acted on for each process. */
  readonly commands: readonly SubmitSetting[];
  readonly firstProcess: number;
  readonly place: FileLine;
}

export interface SubmitDescription {
  readonly batches: readonly QueueBatch[];
  batchOf(process: number): QueueBatch;
  readonly processCount: number;
  /** The files that it was read from. */
  readonly sources: readonly SourceFile[];
  /** It depends on more than those: on what a folder holds, or on a file that is not there. */
  readonly dependsOnFolder: boolean;
}

function isVersionTrue(operator: string, version: string): boolean {
  const order = version.split(".").map((part, at) => (VERSION[at] ?? 0) - Number(part)).find(Boolean) ?? 0;
  return operator === "!=" ? order !== 0 : operator.includes(order === 0 ? "=" : order < 0 ? "<" : ">");
}

class DescriptionReader implements SubmitDescription {
  readonly batches: QueueBatch[] = [];
  readonly sources: SourceFile[] = [];
  processCount = 0;
  dependsOnFolder = false;
  /** Reading it took a variable of its node, so it may not be the same for another node. */
  dependsOnNode = false;
  readonly folder: string;
  private readonly settings = new Map<string, SubmitSetting>();
  private readonly macros: MacroSource;
  /** In lower case, the words of all values and statements. A macro that is used is among them. */
  private readonly words = new Set<string>();
  private includes = 0;
  private latest = 0;

  constructor(node: MacroSource, private readonly files: SubmitFiles) {
    const lookUp = (key: string): string | undefined =>
      this.settings.get(key)?.text ?? (this.dependsOnNode = true, node.lookUp(key));
    this.folder = node.folder;
    this.macros = { folder: node.folder, variables: node.variables, lookUp };
  }

  read(lines: Lines, depth: number): void {
    /** For each open `if`: whether its present branch is taken, is yet to be found, or has gone by. */
    const branches: { state: "taken" | "sought" | "passed"; place: FileLine }[] = [];
    for (let line; (line = lines.next()) !== undefined;) {
      const isActive = (branches.at(-1)?.state ?? "taken") === "taken", { place } = lines;
      const assignment = ASSIGNMENT.exec(line);
      const [, word = "", rest = ""] = /^(\w*)\s*(.*)$/s.exec(line)!, keyword = word.toLowerCase();
      if (!assignment) this.noteWords(line);
      if (assignment) {
        const [, name = "", operator, value = ""] = assignment;
        const text = operator === "=" ? value : lines.blockUntil(`@${value}`).lines.join("\n");
        this.noteWords(text);
        if (isActive) this.set(name, text, place);
      } else if (keyword === "if") {
        branches.push({ state: !isActive ? "passed" : this.isTrue(rest, place) ? "taken" : "sought", place });
      } else if (/^(elif|else|endif)$/.test(keyword)) {
        const branch = branches.at(-1) ?? refuse(place, `${keyword} has no if`);
        if (keyword === "endif") branches.pop();
        else if (branch.state !== "sought") branch.state = "passed";
        else if (keyword === "else" || this.isTrue(rest, place)) branch.state = "taken";
      } else if (keyword === "queue") {
        const goesOn = rest.split("(").length > rest.split(")").length;
        const block = goesOn ? lines.blockUntil(")").lines : undefined;
        for (const row of block ?? []) if (row.includes("$")) this.noteWords(row);
        if (isActive) this.queue(rest, block, place);
      } else if (isActive && line !== "") this.readDirective(line, place, depth);
    }
    if (branches.length > 0) refuse(branches.at(-1)!.place, "this if has no endif");
  }

  /** Processes are asked for in order, so the search starts where the last one ended. */
  batchOf(process: number): QueueBatch {
    while (process < this.batches[this.latest]!.firstProcess) this.latest--;
    while (process >= (this.batches[this.latest + 1]?.firstProcess ?? Infinity)) this.latest++;
    return this.batches[this.latest]!;
  }

  take(path: string, namedAt: FileLine): SourceFile {
    const source = this.files.open(pathFrom(this.folder, path), namedAt);
    this.sources.push(source);
    return source;
  }

  /** A misspelt command looks like a macro that nothing uses, and so does a command that drover does not know. */
  noteUnused({ prepended = [], appended = [] }: NodeVariables): void {
    for (const text of [...prepended, ...appended]) if (text.includes("$")) this.noteWords(text);
    const { ignored } = this.files, queued = this.batches.at(-1)!.settings;
    for (const [key, setting] of this.settings) {
      if (queued.get(key) !== setting) ignored.add("no queue statement follows", key, setting);
      else if (roleOf(key) === "macro" && !this.words.has(key)) {
        ignored.add("drover knows no such command, and no line uses it as a macro", key, setting);
      }
    }
  }

  private noteWords(text: string): void {
    for (const word of text.toLowerCase().match(/[\w.]+/g) ?? []) this.words.add(word);
  }

  private set(name: string, text: string, place: FileLine): void {
    const key = name.toLowerCase().replace(/^\+/, "my.");
    if (roleOf(key) === "ignored") noteIgnored(this.files.ignored, name, place);
    this.settings.set(key, { ...place, key, text: withEarlierValue(key, text, () => this.macros.lookUp(key), place) });
  }

  private isTrue(condition: string, place: FileLine): boolean {
    const [, negations = "", test = ""] = /^([!\s]*)(.*)$/s.exec(expand(condition, this.macros, place).trim())!;
    const defined = /^defined\b\s*(.*)$/is.exec(test)?.[1],
      version = /^version\s*([<>]=?|[=!]=)\s*([\d.]+)$/i.exec(test);
    let result: boolean | undefined;
    // `defined $(x)` asks whether x expands to anything.
    if (defined !== undefined) {
      result = condition.includes("$") ? !!defined : !!this.macros.lookUp(defined.toLowerCase());
    } else if (version) result = isVersionTrue(version[1]!, version[2]!);
    else result = test === "" ? false : parseBoolean(test);
    if (result === undefined) refuse(place, `if takes defined NAME, version, true, false or a number: ${quoted(test)}`);
    return result !== (negations.split("!").length % 2 === 0);
  }

  private readDirective(line: string, place: FileLine, depth: number): void {
    const [, words = "", text = ""] = /^(error|include\b[\w\s]*?)\s*:(.*)$/is.exec(line) ??
      refuse(place, `expected name = value, queue, if or include, not ${quoted(line)}`);
    const value = expand(text, this.macros, place).trim();
    if (/^error/i.test(words)) refuse(place, value);
    if (/command/i.test(words) || value.endsWith("|")) refuse(place, "including a command's output is not supported");
    if (depth >= DEEPEST_NESTING || ++this.includes > MOST_INCLUDES) {
      refuse(place, `includes are in a loop, or pass the limit of ${DEEPEST_NESTING} deep and ${MOST_INCLUDES} in all`);
    }
    let source: SourceFile;
    try {
      source = this.take(value, place);
    } catch (error) {
      if (!(error instanceof MissingFile) || !/ifexist/i.test(words)) throw error;
      return void (this.dependsOnFolder = true);
    }
    this.read(new Lines(source.path, source.text), depth + 1);
  }

  private queue(text: string, block: readonly string[] | undefined, place: FileLine): void {
    const statement = parseQueue(expand(text, this.macros, place).trim(), block, {
      place,
      folder: this.folder,
      linesOf: (path) => this.take(path, place).text.split("\n"),
      noteListing: () => void (this.dependsOnFolder = true),
    });
    const settings = new Map(this.settings);
    const commands = settings.values().filter(({ key }) => !/^(macro|ignored)$/.test(roleOf(key))).toArray();
    this.batches.push({ ...statement, settings, commands, firstProcess: this.processCount, place });
    this.processCount += statement.count * statement.rows.length;
    if (this.processCount <= MOST_PROCESSES) return;
    refuse(place, `this queues more than ${formatCount(MOST_PROCESSES)} processes, the limit`);
  }

  readFile(name: string, namedAt: FileLine): void {
    const { path, text } = this.take(name, namedAt), lines = new Lines(path, text);
    if (text === "") throw new MissingFile(`${namedAt.file}:${namedAt.line}: ${path} is empty`);
    this.read(lines, 0);
    if (this.batches.length === 0) refuse(lines, "the submit file has no queue statement");
  }

  /** An inline description needs no `queue`. */
  readInline({ file, line, text }: InlineDescription): void {
    this.read(new Lines(file, text, line), 0);
    if (this.batches.length === 0) this.queue("", undefined, { file, line });
  }
}

/** Reads descriptions, and keeps them for the next node that names the same. */
export class SubmitFiles {
  private readonly sources = new Map<string, SourceFile>();
  private readonly shared = new Map<string | InlineDescription, SubmitDescription & { folder: string }>();

  constructor(readonly ignored: Ignored) {}

  /** For when the workflow may have written files since they were read. */
  forget(): void {
    this.sources.clear();
    this.shared.clear();
  }

  open(path: string, namedAt: FileLine): SourceFile {
    if (!this.sources.has(path)) this.sources.set(path, readSource(path, namedAt));
    return this.sources.get(path)!;
  }

  /** `origin` is a path from the node's folder, or text from a DAG file. */
  read(origin: string | InlineDescription, namedAt: FileLine, node: MacroSource & NodeVariables): SubmitDescription {
    const known = this.shared.get(origin);
    if (known?.folder === node.folder) return known;
    const reader = new DescriptionReader(node, this);
    if (typeof origin === "string") reader.readFile(origin, namedAt);
    else reader.readInline(origin);
    reader.noteUnused(node);
    if (!reader.dependsOnNode) this.shared.set(origin, reader);
    return reader;
  }
}
