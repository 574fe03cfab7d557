// DAGs and collections: their nodes, and what those inherit.
import { resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { quoted, refuse } from "../classad/source.ts";
import { type Attribute, type RecordExpression, Scope } from "../classad/syntax.ts";
import { KNOWN, suggestion } from "./attributes.ts";
import { Describer } from "./describer.ts";
import { type Edge, EdgeList } from "./edges.ts";
import { type Expansion, NO_EDGES } from "./expansion.ts";
import type { JobDescription } from "./job.ts";
import { recordIn } from "./leaf.ts";
import { checkNodeCount } from "./limits.ts";
import type { Loading } from "./loading.ts";
import { AttributeReader, type PlacedString } from "./reader.ts";
import { type FindProducer, pathOrRefusal, readOutputPatterns } from "./sandbox.ts";
import { warnOfMistakes } from "./mistakes.ts";
import { checkIsPlainNode } from "./types.ts";

interface DagNode {
  readonly name: string;
  readonly scope: Scope;
}

const NOT_INHERITED = new Set(
  [...KNOWN].filter(([key, { use }]) => key === "type" || use === "composite" || use === "dag" || use === "node")
    .map(([key]) => key),
);

/** Looks up the attributes that a node inherits. `holder` is the record that has the node's Description or File. */
export function inheritance(top: Scope, holder?: Scope): (key: string) => Attribute | undefined {
  return (key) => {
    if (key === "retrycount") {
      return holder?.get("node_retry_count") ?? top.get("defaultnoderetrycount") ?? top.get(key);
    }
    if (key === "shallowretrycount") return top.get("defaultnodeshallowretrycount") ?? top.get(key);
    return NOT_INHERITED.has(key) ? undefined : top.get(key);
  };
}

function loadFile(loading: Loading, holder: AttributeReader): RecordExpression {
  const entry = holder.entry("file") ?? refuse(holder.placeOf("file"), "File is empty", "give the path of a JDL file");
  const folders = loading.foldersFor(entry.place);
  const [path, second] = loading.find(entry, pathOrRefusal(entry), folders);
  if (!path) refuse(entry.place, `the file ${quoted(entry.text)} is missing`, `looked in ${folders.join(" and ")}`);
  if (second) refuse(entry.place, `${quoted(entry.text)} matches several files`, "a node takes one");
  return loading.parse(loading.nameOf(path), entry.place);
}

/** A node of a DAG, from the record that holds its Description or File. */
function dagNode(loading: Loading, top: AttributeReader, attribute: Attribute, holder: Scope): DagNode {
  const { attributes } = holder.record;
  const [description, file] = [attributes.get("description"), attributes.get("file")];
  // Two nodes may be one record. The first visit then added a Description with the position of File; see below.
  const isInline = description !== undefined && description.at !== file?.at;
  if (isInline === (file !== undefined)) {
    const problem = isInline ? "has both Description and File" : "has neither Description nor File";
    refuse(attribute, `node ${quoted(attribute.name)} ${problem}`, 'write [ Description = [ … ] ] or [ File = "…" ]');
  }
  loading.checkAttributes(holder.record, ["node", "dag"]);
  const reader = top.within(holder);
  // From here on `root.nodes.X.description` reaches the file's attributes too.
  if (file) attributes.set("description", { ...file, name: "Description", expression: loadFile(loading, reader) });
  const written = reader.record("description") ?? refuse(description!, "Description must be a record in [ ]");
  const scope = new Scope(
    written.record,
    written.parent,
    inheritance(top.scope, written.get("node_retry_count") ? written : holder),
  );
  return { name: attribute.name, scope };
}

/** Validates every node. Descriptions are not kept, to save memory: `node` builds one again on demand. */
function describeAll(
  loading: Loading,
  nodes: DagNode[],
  { findProducer, onJob }: { findProducer?: FindProducer; onJob?: (job: JobDescription, index: number) => void } = {},
): Pick<Expansion, "nodeCount" | "nodeName" | "node"> {
  const describer = new Describer(loading, { findProducer });
  const readerOf = (index: number): AttributeReader => new AttributeReader(loading, nodes[index]!.scope, { index });
  for (const [index, { name, scope }] of nodes.entries()) {
    const reader = readerOf(index);
    checkIsPlainNode(reader, name);
    const job = describer.describe(reader, name);
    loading.checkAttributes(scope.record, job.checkpoint ? ["job", "node", "steps"] : ["job", "node"]);
    loading.spend((job.inputs.length + job.outputs.length) >> 2, scope.record);
    warnOfMistakes(job, reader, loading);
    onJob?.(job, index);
  }
  return {
    nodeCount: nodes.length,
    nodeName: (index) => nodes[index]!.name,
    node: (index) => describer.describe(readerOf(index), nodes[index]!.name),
  };
}

function readDagNodes(loading: Loading, top: AttributeReader): { nodes: DagNode[]; dependencies: Attribute[] } {
  const written = top.attribute("nodes") ?? refuse(top.placeOf("type"), "a DAG needs Nodes");
  const [leaf, second] = top.leaves("nodes", { wantsRecords: true });
  if (second || (leaf?.nesting && ["executable", "file"].some((key) => recordIn(leaf).get(key)))) {
    refuse(written, "the Nodes of a DAG are a record of named nodes", 'a list of jobs needs Type = "Collection"');
  }
  const all = leaf && recordIn(leaf);
  const named = [...all?.record.attributes ?? []].filter(([key]) => key !== "dependencies");
  if (!all || named.length === 0) refuse(written, "Nodes is empty");
  checkNodeCount(named.length, written);
  const dependencies = [top.attribute("dependencies"), all.get("dependencies")];
  const reader = top.within(all);
  const nodes = named.map(([key, attribute]) => {
    const holder = reader.record(key) ?? refuse(attribute, `node ${quoted(attribute.name)} must be a record in [ ]`);
    dependencies.push(holder.get("dependencies"));
    return dagNode(loading, top, attribute, holder);
  });
  return { nodes, dependencies: dependencies.filter((attribute) => attribute !== undefined) };
}

export function expandDag(loading: Loading, top: AttributeReader): Expansion {
  const { nodes, dependencies } = readDagNodes(loading, top);
  const names = nodes.map(({ name }) => name);
  const indexes = new Map(names.map((name, index) => [name.toLowerCase(), index]));
  const indexOf = ({ text, place }: PlacedString): number => {
    return indexes.get(text.toLowerCase()) ??
      refuse(place, `there is no node ${quoted(text)}`, suggestion(text, names));
  };
  const edges = new EdgeList(names);
  for (const attribute of dependencies) edges.addDependencies(attribute, indexOf);

  const patterns: string[][] = [];
  const findProducer: FindProducer = (name) => {
    const node = indexOf(name);
    patterns[node] ??= readOutputPatterns(new AttributeReader(loading, nodes[node]!.scope, { index: node }));
    return { node, nodeName: names[node]!, patterns: patterns[node] };
  };
  const implied: Edge[] = [];
  const onJob = ({ inputs }: JobDescription, child: number): void => {
    const place = nodes[child]!.scope.get("inputsandbox")!;
    for (const input of inputs) if (input.kind === "node") implied.push({ parent: input.node, child, place });
    edges.checkRoom(implied.length, place);
  };
  const described = describeAll(loading, nodes, { findProducer, onJob });
  const onAdded = ({ parent, child, place }: Edge): void => {
    const [producer, consumer] = [quoted(names[parent]!), quoted(names[child]!)];
    loading.warn(
      place,
      `node ${consumer} takes an output of ${producer}, so it waits for it; add that to Dependencies`,
    );
  };
  return { kind: "dag", ...described, edges: edges.finish(implied, onAdded) };
}

/** `holders` are the records that may give each job its NodeName, ahead of the job itself. */
function collect(loading: Loading, scopes: Scope[], holders: Scope[]): Expansion {
  const taken = new Set<string>();
  const nodes = scopes.map((scope, index): DagNode => {
    const named = new AttributeReader(loading, holders[index]!).entry("nodename") ??
      new AttributeReader(loading, scope).entry("nodename");
    const name = named?.text ?? `Node_${index}`;
    if (taken.has(name.toLowerCase())) {
      refuse(named?.place ?? holders[index]!.record, `two nodes are named ${quoted(name)}`);
    }
    taken.add(name.toLowerCase());
    return { name, scope };
  });
  return { kind: "collection", ...describeAll(loading, nodes), edges: NO_EDGES };
}

function refuseDependencies(scope: Scope): void {
  const dependencies = scope.get("dependencies");
  if (dependencies) refuse(dependencies, "a collection cannot have Dependencies", 'use Type = "DAG"');
}

export function expandCollection(loading: Loading, top: AttributeReader): Expansion {
  refuseDependencies(top.scope);
  const written = top.attribute("nodes") ?? refuse(top.placeOf("type"), "a collection needs Nodes");
  const holders = top.leaves("nodes", { wantsRecords: true }).map(recordIn);
  if (holders.length === 0) refuse(written, "Nodes is empty");
  checkNodeCount(holders.length, written);
  const scopes = holders.map((holder) => {
    refuseDependencies(holder);
    const wrapsJob = ({ expression }: Attribute): boolean => {
      return expression.kind === "record" &&
        (expression.attributes.has("description") || expression.attributes.has("file"));
    };
    const misplaced = holder.get("description") ?? [...holder.record.attributes.values()].find(wrapsJob);
    if (misplaced) {
      refuse(misplaced, "the Nodes of a collection are a list of jobs, written directly", "write { [ … ], [ … ] }");
    }
    if (!holder.get("file")) return new Scope(holder.record, holder.parent, inheritance(top.scope, holder));
    loading.checkAttributes(holder.record, ["node"]);
    return new Scope(loadFile(loading, top.within(holder)), holder.parent, inheritance(top.scope, holder));
  });
  return collect(loading, scopes, holders);
}

/** Every `*.jdl` in a folder. Each file is its own root and inherits nothing. */
export function expandFolder(loading: Loading, folder: string): Expansion {
  const paths = loading.files.find(resolve(loading.cwd, folder), "*.[jJ][dD][lL]");
  if (paths.length === 0) throw new Refusal(`${folder} is not a folder with *.jdl files in it`);
  const scopes = paths.map((path) => new Scope(loading.parse(loading.nameOf(path))));
  return collect(loading, scopes, scopes);
}
