// The files that go with a job and come back from it.
import { basename, resolve } from "node:path";
import { quoted, refuse } from "../classad/source.ts";
import { type Expression, Scope } from "../classad/syntax.ts";
import { isGlob } from "./files.ts";
import type { JobDescription, NodeInput, SandboxInput, SandboxOutput } from "./job.ts";
import { type Leaf, outOfRange, textOf } from "./leaf.ts";
import type { Loading } from "./loading.ts";
import type { AttributeReader, PlacedString } from "./reader.ts";

/** The node of a DAG that has this name, and its OutputSandbox as written. */
export type FindProducer = (name: PlacedString) => { node: number; nodeName: string; patterns: string[] };

const REMOTE = /^(?:[a-z][a-z\d+.-]*:\/\/|(?:lfn|sb|srm|guid|gsiftp|https?|root|rfio):)/i;
const KEEP_FOR_OUTPUT = /^gsiftp:\/\/localhost(?:[:/]|$)/i;

/** The path that a path or `file:` URI gives. `file://name` is relative. */
function localPath(text: string): string | undefined {
  if (/^file:/i.test(text)) return text.replace(/^file:(?:\/\/(?:localhost(?=\/))?)?/i, "");
  return REMOTE.test(text) ? undefined : text;
}

export function pathOrRefusal({ text, place }: PlacedString): string {
  return localPath(text) ??
    refuse(place, `${quoted(text)} is not on this machine`, "fetch it first, and give its path");
}

/** The names in `root.a["b"].c`. */
function namesFromRoot(expression: Expression): string[] | undefined {
  if (expression.kind === "prefix") return expression.prefix === "root" ? [] : undefined;
  if (expression.kind === "select") return namesFromRoot(expression.base)?.concat(expression.name);
  if (expression.kind !== "index" || expression.index.kind !== "literal") return undefined;
  const name = expression.index.value;
  return typeof name === "string" ? namesFromRoot(expression.base)?.concat(name) : undefined;
}

/** The X and i of `root.nodes.X.description.OutputSandbox[i]`, where `description` and `[i]` are optional. */
function outputReference(expression: Expression): { name: string; index?: Expression } | undefined {
  const whole = namesFromRoot(expression);
  const indexed = !whole && expression.kind === "index" ? expression : undefined;
  const [nodes, name, ...rest] = whole ?? (indexed && namesFromRoot(indexed.base)) ?? [];
  if (nodes?.toLowerCase() !== "nodes" || !/^(?:description\.)?outputsandbox$/i.test(rest.join("."))) return undefined;
  return { name: name!, index: indexed?.index };
}

function producedInputs(reader: AttributeReader, leaf: Leaf, findProducer: FindProducer): NodeInput[] {
  const { name, index } = outputReference(leaf.place)!;
  const { node, nodeName, patterns } = findProducer({ text: name, place: leaf.place });
  const input = (pattern: string): NodeInput => ({ kind: "node", node, nodeName, pattern });
  if (!index) {
    if (patterns.length === 0) refuse(leaf.place, `node ${quoted(nodeName)} has no OutputSandbox to take files from`);
    return patterns.map(input);
  }
  const position = reader.evaluate(leaf, index);
  const pattern = typeof position === "bigint" ? patterns[Number(position)] : undefined;
  return [input(pattern ?? outOfRange(index, position, patterns.length))];
}

function localInputs(loading: Loading, entry: PlacedString, base: string | undefined): SandboxInput[] {
  const path = pathOrRefusal(entry);
  const folders = loading.foldersFor(entry.place).map((folder) => base ? resolve(folder, base) : folder);
  const input = (path: string): SandboxInput => ({ kind: "file", path, name: basename(path) });
  if (loading.settings.options.requireFiles === false) return [input(resolve(folders[0]!, path))];
  const paths = loading.find(entry, path, folders, { withFolders: true });
  for (const found of paths) loading.onDisk(entry.place, path, () => loading.files.countAsInput(found));
  if (paths.length > 0) return paths.map(input);
  const problem = isGlob(path) ? `no file matches the input ${quoted(path)}` : `the input ${quoted(path)} is missing`;
  return refuse(entry.place, problem, path.startsWith("/") ? undefined : `looked in ${folders.join(" and ")}`);
}

export function arrivesAs(input: SandboxInput): string {
  return input.kind === "file" ? input.name : basename(input.pattern);
}

function origin(input: SandboxInput): string {
  return input.kind === "file" ? input.path : `${input.pattern} of node ${input.nodeName}`;
}

export function readInputs(reader: AttributeReader, loading: Loading, findProducer?: FindProducer): SandboxInput[] {
  const baseOf = (holder: AttributeReader): string | undefined => {
    const entry = holder.entry("inputsandboxbaseuri");
    return entry && pathOrRefusal(entry);
  };
  const ownBase = baseOf(reader);
  const { root } = reader.scope;
  const keep = findProducer && ((expression: Expression): boolean => outputReference(expression) !== undefined);
  const unresolved = loading.settings.options.requireFiles === false;
  const inputs = new Map<string, SandboxInput>();
  for (const leaf of reader.leaves("inputsandbox", { keep })) {
    if (leaf.value === "") continue;
    // An entry of `root.InputSandbox` means the same file in every node.
    const base = leaf.scope === root && reader.scope !== root ? baseOf(reader.within(root)) : ownBase;
    const found = keep?.(leaf.place)
      ? producedInputs(reader, leaf, findProducer!)
      : localInputs(loading, { text: textOf(leaf), place: leaf.place }, base);
    loading.spend(found.length, leaf.place);
    for (const input of found) {
      const name = arrivesAs(input);
      const key = (unresolved || input.kind === "node") && isGlob(name) ? `/${origin(input)}` : name;
      const rival = inputs.get(key);
      if (rival && origin(rival) !== origin(input)) {
        refuse(leaf.place, `two inputs would both arrive as ${quoted(name)}: ${origin(rival)} and ${origin(input)}`);
      }
      inputs.set(key, input);
    }
  }
  return [...inputs.values()];
}

function leavesWorkingFolder(pattern: string): boolean {
  return /^\/|(?:^|\/)\.\.(?:\/|$)/.test(pattern);
}

export function readOutputPatterns(reader: AttributeReader): string[] {
  return reader.entries("outputsandbox").map(({ text, place }) => {
    if (!leavesWorkingFolder(text)) return text;
    return refuse(
      place,
      `the output ${quoted(text)} is outside the working folder`,
      "use a relative name without '..'",
    );
  });
}

/** OutputData is otherwise ignored, so nothing in it is refused. */
function outputDataFiles(reader: AttributeReader): string[] {
  const records = reader.leaves("outputdata", { wantsRecords: true }).map(({ value }) => value);
  const named = records.flatMap((value) => value instanceof Scope ? reader.within(value).leaves("outputfile") : []);
  return [...reader.leaves("outputdata"), ...named]
    .flatMap(({ value }) => typeof value === "string" ? [value] : [])
    .map((text) => REMOTE.test(text) || leavesWorkingFolder(text) ? basename(text) : text)
    .filter((name) => name !== "" && name !== "..");
}

export function readOutputs(
  reader: AttributeReader,
  loading: Loading,
): Pick<JobDescription, "outputs" | "outputFolder"> {
  const destination = (entry: PlacedString | undefined, name: string, folder: string): string | undefined => {
    if (!entry || KEEP_FOR_OUTPUT.test(entry.text)) return undefined;
    const path = localPath(entry.text);
    if (path !== undefined) return resolve(folder, path) + (/[^/]\/+$/.test(path) ? "/" : "");
    loading.notice(
      name,
      entry.place,
      `${name} is ignored: it is not on this machine, so the files wait for \`drover output\``,
    );
  };
  const base = destination(reader.entry("outputsandboxbasedesturi"), "OutputSandboxBaseDestURI", loading.cwd);
  const outputFolder = base && resolve(base);
  const patterns = readOutputPatterns(reader);
  const targets = reader.entries("outputsandboxdesturi");
  if (targets.length > 0 && targets.length !== patterns.length) {
    const counts = `OutputSandbox has ${patterns.length} and OutputSandboxDestURI has ${targets.length}`;
    refuse(reader.placeOf("outputsandboxdesturi"), `each output needs one destination, but ${counts}`);
  }
  const outputs = patterns.map((pattern, index): SandboxOutput => {
    const path = destination(targets[index], "OutputSandboxDestURI", outputFolder ?? loading.cwd);
    return path ? { pattern, destination: path } : { pattern };
  });
  if (reader.attribute("outputdata")) {
    const listed = new Set(patterns);
    for (const pattern of new Set(outputDataFiles(reader))) if (!listed.has(pattern)) outputs.push({ pattern });
  }
  return { outputs, outputFolder };
}
