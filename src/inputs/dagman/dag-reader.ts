// Reads a DAGMan file, with the files that it includes and splices.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { formatCount } from "../../base/units.ts";
import { quoted } from "../problems.ts";
import type { DagFile, InlineDescription, NodeDefinition, Splice } from "./dag.ts";
import { NameTable } from "./names.ts";
import { NODE_SETTINGS, type NodeSetting } from "./node-settings.ts";
import { DEEPEST_NESTING, type FileLine, type Ignored, Lines, pathFrom, readSource, refuse } from "./sources.ts";
import { parseEnvironment } from "./submit/syntax.ts";
import { keywordOf, Words } from "./words.ts";

const MOST_NODES = 5_000_000;
const MOST_INCLUDES = 10_000;
const MOST_SPLICED_FILES = 100_000;
const POOL_KEYWORDS = /^(CONFIG|DOT|NODE_STATUS_FILE|JOBSTATE_LOG|SET_JOB_ATTR|SAVE_POINT_FILE)$/;
const UNSUPPORTED_KEYWORDS = /^(SERVICE|PROVISIONER|CONNECT|PIN_IN|PIN_OUT|DATA|WEAK|TOLERANCE)$/;
const RESULT_CHANGING_CONFIG = /^(DAGMAN_(?:ALWAYS_RUN_POST|DEFAULT_APPEND_VARS))\s*=\s*(?:t|y|1)/i;
const RESERVED_NAME = /^(PARENT|CHILD|ALL_NODES)$/i;

/** What the readers of one DAG and of all its splices share. */
interface SharedReading {
  readonly ignored: Ignored;
  readonly checksums: number[];
  readonly splices: Map<string, DagFile>;
  /** The files that are being read, outermost first. */
  readonly open: string[];
  includes: number;
}

class DagFileReader {
  private readonly dag: DagFile = {
    members: [],
    positions: new NameTable(),
    linked: [],
    dependencies: [],
    maxJobs: new Map(),
    variables: {},
    expandedSize: 0,
  };
  private readonly descriptions = new Map<string, InlineDescription>();
  /** A line may name a node before that is declared. From the first that does, all wait, so that the last one wins. */
  private readonly postponed: [NodeSetting, FileLine][] = [];
  private lastPath = "";

  constructor(private readonly reading: SharedReading, private readonly folder: string) {}

  read(path: string, namedAt?: FileLine): DagFile {
    this.readLines(path, namedAt);
    for (const [setting, place] of this.postponed) this.apply(setting, place);
    for (const node of this.descriptions.size > 0 ? this.dag.members : []) {
      if (node.kind === "splice" || node.kind === "subdag" || typeof node.source !== "string") continue;
      node.source = this.descriptions.get(node.source) ?? node.source;
    }
    return this.dag;
  }

  private readLines(path: string, namedAt?: FileLine): void {
    const { open, checksums } = this.reading, key = `${resolve(this.folder)}\0${resolve(path)}`;
    if (open.includes(key)) refuse(namedAt!, `${path} includes or splices itself, in a loop`);
    if (open.length > DEEPEST_NESTING) refuse(namedAt!, `files are nested deeper than ${DEEPEST_NESTING}, the limit`);
    const { text, checksum } = readSource(path, namedAt), lines = new Lines(path, text);
    checksums.push(checksum);
    open.push(key);
    for (let line; (line = lines.next()) !== undefined;) {
      if (line !== "" && !line.startsWith("//")) this.readLine(new Words(line, lines), lines);
    }
    open.pop();
  }

  private readLine(words: Words, lines: Lines): void {
    const keyword = words.keyword();
    const setting = NODE_SETTINGS.get(keyword)?.(words, this.reading.ignored);
    if (setting) {
      if (this.postponed.length === 0 && this.find(setting.name)) this.apply(setting, lines);
      else this.postponed.push([setting, lines.place]);
    } else if (keyword === "JOB" || keyword === "NODE") this.readNode("job", words, lines);
    else if (keyword === "PARENT") this.readDependency(words, lines);
    else if (keyword === "FINAL") this.readNode("final", words, lines);
    else if (keyword === "SUBDAG") {
      if (!words.take("EXTERNAL")) refuse(lines, "expected EXTERNAL after SUBDAG");
      this.readNode("subdag", words, lines);
    } else if (keyword === "SUBMIT_DESCRIPTION") this.readDescription(words, lines);
    else if (keyword === "SPLICE") this.readSplice(words, lines.place);
    else if (keyword === "INCLUDE") this.readInclude(words, lines.place);
    else if (keyword === "MAXJOBS") this.dag.maxJobs.set(words.need("a category"), words.integer("a limit", 0));
    else if (keyword === "ENV") this.readEnv(words);
    else if (POOL_KEYWORDS.test(keyword)) {
      if (keyword === "CONFIG") this.checkConfig(pathFrom(this.folder, words.need("a file")));
      this.reading.ignored.add("there is no HTCondor pool or DAGMan log here", keyword, lines);
      words.rest();
    } else if (keyword === "REJECT") refuse(lines, "the file is marked REJECT, so it must not be run");
    else if (UNSUPPORTED_KEYWORDS.test(keyword)) refuse(lines, `${keyword} is not supported`);
    else refuse(lines, `${quoted(words.text.split(/\s/, 1)[0]!)} is not a keyword of DAGMan`);
    words.end();
  }

  /** Most lines speak of the node that was declared last, and need no search. */
  private find(name: string): NodeDefinition | Splice | undefined {
    const { members, positions } = this.dag, last = members[members.length - 1];
    return last?.name === name ? last : members[positions.find(name) ?? members.length];
  }

  private apply({ name, apply }: NodeSetting, place: FileLine): void {
    const node = this.find(name);
    if (node?.kind === "splice") refuse(place, `${quoted(name)} is a splice; say this of its nodes, in its own file`);
    if (node) return apply(node);
    if (name.toUpperCase() !== "ALL_NODES") refuse(place, `there is no node ${quoted(name)}`);
    for (const each of this.dag.members) if (each.kind === "job" || each.kind === "subdag") apply(each);
  }

  private declare(member: NodeDefinition | Splice, size: number): void {
    const { name } = member, { members, positions } = this.dag;
    if (!positions.add(name)) {
      const { file, line } = members.find((earlier) => earlier.name === name)!;
      refuse(member, `duplicate node ${quoted(name)}, first declared at ${file}:${line}`);
    }
    if (/[+\s]|^$/.test(name)) refuse(member, `a node's name must not hold a space or +: ${quoted(name)}`);
    if (RESERVED_NAME.test(name)) refuse(member, `${quoted(name)} is a keyword, and cannot name a node`);
    members.push(member);
    if ((this.dag.expandedSize += size) <= MOST_NODES) return;
    refuse(member, `the DAG expands to more than ${formatCount(MOST_NODES)} nodes and splices, the limit`);
  }

  /** The description that `opener` starts, if it does, and the words after its end. */
  private readInline(opener: string, lines: Lines): [InlineDescription, Words] | undefined {
    if (opener !== "{" && !opener.startsWith("@=")) return undefined;
    const block = lines.blockUntil(opener === "{" ? "}" : `@${opener.slice(2)}`);
    return [{ file: lines.file, line: block.firstLine, text: block.lines.join("\n") }, new Words(block.rest, lines)];
  }

  private readDescription(words: Words, lines: Lines): void {
    const name = words.need("a name");
    const [description, after] = this.readInline(words.need("{"), lines) ?? refuse(lines, "expected { after the name");
    after.end();
    this.descriptions.set(name, description);
  }

  private readNode(kind: NodeDefinition["kind"], words: Words, lines: Lines): void {
    const name = words.need("a node's name"), path = words.need(kind === "subdag" ? "a DAG file" : "a submit file");
    const inline = kind === "subdag" ? undefined : this.readInline(path, lines);
    // Nodes in a row mostly name one file. With one string for all, finding its description takes no hashing.
    if (path !== this.lastPath) this.lastPath = path;
    const { file, line } = lines, source = inline?.[0] ?? this.lastPath;
    const node: NodeDefinition = { kind, name, file, line, folder: this.folder, source, prepended: undefined };
    this.readNodeOptions(node, words);
    if (inline) this.readNodeOptions(node, inline[1]);
    this.declare(node, 1);
    if (kind !== "final") return;
    if (this.dag.final) refuse(node, `a DAG may have one FINAL node, and has ${quoted(this.dag.final.name)} already`);
    this.dag.final = node;
  }

  private readNodeOptions(node: NodeDefinition, words: Words): void {
    for (let word; (word = words.next()) !== undefined;) {
      const keyword = keywordOf(word);
      if (keyword === "DIR") node.folder = pathFrom(this.folder, words.need("a folder"));
      else if (keyword === "NOOP") node.isNoop = true;
      else if (keyword === "DONE") node.isDone = true;
      else refuse(node, `expected DIR, NOOP or DONE, not ${quoted(word)}`);
    }
  }

  private readDependency(words: Words, { file, line }: FileLine): void {
    const { linked, positions, dependencies } = this.dag, start = linked.length;
    let middle = -1;
    while (!words.isOver) {
      const name = middle < 0 && words.take("CHILD") ? undefined : words.next()!;
      if (name === undefined) middle = linked.length;
      else linked.push(positions.find(name) ?? name);
    }
    if (middle <= start || middle === linked.length) refuse(words.place, "expected PARENT name... CHILD name...");
    dependencies.push({ file, line, start, middle, end: linked.length });
  }

  private readInclude(words: Words, place: FileLine): void {
    if (++this.reading.includes > MOST_INCLUDES) {
      refuse(place, `the DAG includes files more than ${formatCount(MOST_INCLUDES)} times, the limit`);
    }
    this.readLines(pathFrom(this.folder, words.need("a file")), place);
  }

  private readSplice(words: Words, place: FileLine): void {
    const { splices } = this.reading, name = words.need("a name"), file = words.need("a DAG file");
    const folder = words.take("DIR") ? pathFrom(this.folder, words.need("a folder")) : this.folder;
    const key = `${folder}\0${file}`;
    if (splices.size >= MOST_SPLICED_FILES) {
      refuse(place, `the DAG splices more than ${formatCount(MOST_SPLICED_FILES)} files, the limit`);
    }
    const dag = splices.get(key) ?? new DagFileReader(this.reading, folder).read(pathFrom(folder, file), place);
    splices.set(key, dag);
    if (dag.final) refuse(dag.final, "a splice cannot have a FINAL node");
    Object.assign(this.dag.variables, dag.variables);
    this.declare({ kind: "splice", name, ...place, dag }, 1 + dag.expandedSize);
  }

  /** ENV GET asks for variables of the user's own environment, all of which are there anyway. */
  private readEnv(words: Words): void {
    if (words.take("SET")) Object.assign(this.dag.variables, parseEnvironment(words.rest(), words.place));
    else if (!words.take("GET") || words.rest() === "") {
      refuse(words.place, "expected ENV GET names or ENV SET a=1;b=2");
    }
  }

  private checkConfig(path: string): void {
    const lines = new Lines(path, existsSync(path) ? readSource(path).text : "");
    for (let line; (line = lines.next()) !== undefined;) {
      const name = RESULT_CHANGING_CONFIG.exec(line)?.[1];
      if (name) refuse(lines, `${name} would change the result, and is not supported`);
    }
  }
}

/** Relative paths in the file start at `folder`. The checksums are those of all the files that were read. */
export function readDagFile(
  path: string,
  folder: string,
  ignored: Ignored,
  namedAt?: FileLine,
): { dag: DagFile; checksums: number[] } {
  const reading: SharedReading = { ignored, checksums: [], splices: new Map(), open: [], includes: 0 };
  return { dag: new DagFileReader(reading, folder).read(path, namedAt), checksums: reading.checksums };
}
