// Makes nodes, names them and links them. They reach the scheduler later, in batches.
import { basename, dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../../base/errors.ts";
import { shortPath } from "../../base/short-path.ts";
import { KnownTask } from "../../runners/function/tasks.ts";
import type { Graph } from "../../engine/graph/graph.ts";
import type { RunControls } from "../../engine/run/front-end.ts";
import { isPattern, linkStamp } from "./files.ts";
import { Fingerprint, shortForm } from "../../base/fingerprint.ts";
import {
  type Action,
  type Definition,
  FlowFile,
  FlowNode,
  type NodeActions,
  type NodeArguments,
  type WantedFile,
  withinFolder,
} from "./node.ts";
import { namesFiles, NO_SETTINGS, type Settings, settingsOf } from "./settings.ts";
import type { Node, NodeOptions } from "./types.ts";

const LONGEST_UNIT = 1000;
/** They go into the fingerprint or the links, so they cannot be changed. */
const DEFINING = ["id", "after", "sameProcess", "files", "sharedFolder", "env", "ranks", "reads", "writes"] as const;
const NONE: readonly FlowNode[] = [];

export type Recipe = Pick<Definition, "action" | "program" | "files"> & NodeArguments;

/** The lists that `select` gave. */
export const selections: WeakSet<object> = new WeakSet();

function versionOf(
  action: Action,
  files: readonly WantedFile[] | undefined,
  prelude: readonly FlowNode[] | undefined,
): number {
  const own = action instanceof KnownTask ? action.version : 0;
  if (!files && !prelude) return own;
  const version = new Fingerprint().word(own);
  for (const { source, path } of files ?? []) if (typeof source === "string") version.text(linkStamp(source, path));
  for (const step of prelude ?? []) version.word(step.version);
  return version.value >>> 0;
}

function fingerprintOf(
  { action, files, settings }: Definition,
  args: Uint8Array,
  parents: readonly FlowNode[],
): number {
  const print = new Fingerprint().text(typeof action === "string" ? action : action.name).bytes(args);
  for (const parent of parents) print.number(parent.fingerprint).text(parent.id);
  for (const { source, path, to } of files ?? []) {
    print.text(typeof source === "string" ? source : "").text(path).text(to);
  }
  const { env, ranks, sharedFolder } = settings;
  if (env || ranks || sharedFolder) print.text(JSON.stringify([env, ranks, sharedFolder]));
  return print.value;
}

export class NodeList {
  /** In the order in which they were made. */
  readonly nodes: FlowNode[] = [];
  /** By task number. A task that `drover add` has added has no node. */
  readonly byTask: (FlowNode | undefined)[] = [];
  /** By the id that the workflow asked for, the tasks that got another because an added task had it. */
  private readonly renamed = new Map<string, number>();
  /** The site that each shared folder must be on, or "" for the coordinator. */
  readonly folderSites = new Map<string, string>();
  /** How many nodes have had each made-up id, where more than one has. */
  private readonly repeats = new Map<string, number>();
  /** The latest definition with each action. */
  private readonly definitions = new Map<Action, Definition>();
  /** Until a node waits for a later one there can be no cycle. */
  private hasBackLinks = false;

  constructor(
    readonly graph: Graph,
    private readonly actions: NodeActions,
    /** Throws if the node cannot be run. */
    private readonly onAdd: (settings: Settings) => void,
    private readonly run: Pick<RunControls, "isReserved" | "warn">,
  ) {}

  find(id: string): FlowNode | undefined {
    return this.byTask[this.renamed.get(id) ?? this.graph.find(id) ?? -1];
  }

  add(recipe: Recipe, options?: NodeOptions): FlowNode {
    const settings = options ? settingsOf(options) : NO_SETTINGS;
    const { action, program, args, inputs } = recipe;
    if (settings.ranks && action !== "command") throw new Refusal("only a command can have ranks");
    if (namesFiles(settings)) this.checkFiles(action, options!, settings);
    const files = recipe.files ?? (options?.files && this.wantedFiles(options.files));
    const prelude = options?.sameProcess ? this.preludeOf(this.own(options.sameProcess)) : undefined;
    const definition = this.shared({
      action,
      program,
      settings,
      version: versionOf(action, files, prelude),
      files,
      prelude,
    });
    let parents = inputs.length > 0 ? this.own(inputs) : NONE;
    if (files || prelude || options?.after) {
      const producers = (files ?? []).flatMap(({ source }) => typeof source === "string" ? [] : [source]);
      parents = [...parents, ...producers, ...this.own(options?.after ?? []), ...prelude ?? []];
    }
    for (const parent of parents) if (!prelude?.includes(parent)) this.checkRunsAlone(parent);
    this.onAdd(settings);
    this.claimFolder(settings);
    const fingerprint = fingerprintOf(definition, args, parents);
    const task = this.graph.size;
    if (options?.id) this.claimId(options.id);
    else if (settings.writes?.length) this.claimIdOfOutput(settings.writes);
    else this.claimMadeUpId(program, fingerprint);
    if (namesFiles(settings)) this.graph.files.declare(task, settings);
    const node = new FlowNode(this.actions, task, definition, recipe, parents, fingerprint);
    node.label = options?.label ?? options?.id ?? program;
    for (const parent of parents) {
      parent.hasChildren = true;
      if (!prelude?.includes(parent)) parent.isWanted = true;
    }
    this.nodes.push(node);
    while (this.byTask.length < task) this.byTask.push(undefined);
    this.byTask.push(node);
    return node;
  }

  /** For a node that the scheduler has not seen. */
  change(node: FlowNode, options: NodeOptions): void {
    const defining = DEFINING.find((key) => options?.[key] !== undefined);
    if (defining) throw new Refusal(`the option ${defining} can be given only as the node is added`);
    const { definition } = node, changes = settingsOf(options ?? {});
    // A selection may take in the nodes of `all`, `saveAs` and `text`, which stay where they are.
    const isOurs = typeof definition.action === "string" && definition.action !== "command";
    const { note = definition.settings.note, group = definition.settings.group } = changes;
    const settings = settingsOf({ ...definition.settings, ...isOurs ? { note, group } : changes });
    this.onAdd(settings);
    this.claimFolder(settings);
    node.definition = { ...definition, settings };
    node.label = options?.label ?? node.label;
  }

  /** Refuses whatever is not a list of this run's nodes. */
  own(nodes: readonly Node[]): readonly FlowNode[] {
    if (!Array.isArray(nodes)) throw new Refusal("a list of nodes is needed here");
    if (nodes.length === 0 && selections.has(nodes)) throw new Refusal("the selection to link to matches no node");
    for (const node of nodes) {
      if (!(node instanceof FlowNode)) throw new Refusal("only nodes can be linked; one of these is not a node");
      if (node.actions !== this.actions) throw new Refusal(`node ${node.id} belongs to another run`);
    }
    return nodes as readonly FlowNode[];
  }

  checkRunsAlone(node: FlowNode): void {
    if (!node.isAbsorbed) return;
    throw new Refusal(
      `node ${node.id} runs only inside the nodes that name it in sameProcess; ` +
        "to use it for itself too, do so before the first await after adding it",
    );
  }

  /** Adds status links to a node that exists already. */
  link(parents: readonly FlowNode[], child: FlowNode): void {
    parents.forEach((parent) => this.checkRunsAlone(parent));
    this.hasBackLinks ||= parents.some((parent) => parent.task >= child.task);
    if (parents.includes(child) || (this.hasBackLinks && child.hasChildren && this.descendsFrom(parents, child))) {
      throw new Refusal(`that link would make a cycle through node ${child.id}`);
    }
    // A node with many parents may get them one by one, so its own list is not copied each time.
    if (child.parents === NONE || child.parents === child.inputs) child.parents = [...child.parents];
    for (const parent of parents) {
      (child.parents as FlowNode[]).push(parent);
      parent.hasChildren = parent.isWanted = true;
    }
  }

  /** An equal definition that an earlier node has, or else this one. */
  private shared(definition: Definition): Definition {
    const { action, program, settings, files, prelude } = definition;
    if (files || prelude) return definition;
    const last = this.definitions.get(action);
    if (last?.program === program && (last.settings === settings || isDeepStrictEqual(last.settings, settings))) {
      return last;
    }
    this.definitions.set(action, definition);
    return definition;
  }

  private descendsFrom(nodes: readonly FlowNode[], ancestor: FlowNode): boolean {
    const seen = new Set(nodes);
    for (const node of seen) for (const parent of node.parents) seen.add(parent);
    return seen.has(ancestor);
  }

  private preludeOf(linked: readonly FlowNode[]): FlowNode[] | undefined {
    const steps = new Set(linked.flatMap((node) => [...node.definition.prelude ?? [], node]));
    if (steps.size >= LONGEST_UNIT) throw new Refusal(`sameProcess may join at most ${LONGEST_UNIT} nodes`);
    for (const { id, definition: { action, settings } } of steps) {
      if (namesFiles(settings)) throw new Refusal(`node ${id} has reads or writes, so it cannot be in sameProcess`);
      if (typeof action === "string" && action !== "command") {
        throw new Refusal(`sameProcess takes functions and commands, and node ${id} is neither`);
      }
    }
    return steps.size > 0 ? [...steps] : undefined;
  }

  private wantedFiles(files: NonNullable<NodeOptions["files"]>): WantedFile[] {
    return Object.entries(files).map(([name, from]): WantedFile => {
      const to = withinFolder(name);
      if (from instanceof FlowFile) return { ...from.output, source: this.own([from.node])[0]!, to };
      if (typeof from !== "string" || from === "") {
        throw new Refusal(`the file ${name} must come from a path or from node.file(…)`);
      }
      // A pattern may begin in the middle of the path.
      const absolute = resolve(from);
      const source = isPattern(from) ? resolve(dirname(from.replace(/[*?].*/s, "x"))) : dirname(absolute);
      const path = isPattern(from) ? absolute.slice(source.length).replace(/^\//, "") : basename(absolute);
      return { source, path, isOptional: isPattern(from), to };
    });
  }

  private claimFolder({ sharedFolder, site, local }: Settings): void {
    const place = local ? "" : site;
    if (sharedFolder === undefined || place === undefined) return;
    const claimed = this.folderSites.get(sharedFolder) ?? place;
    if (claimed !== place) {
      const where = (name: string): string => name === "" ? "the coordinator" : name;
      throw new Refusal(`the shared folder ${sharedFolder} cannot be on both ${where(claimed)} and ${where(place)}`);
    }
    this.folderSites.set(sharedFolder, place);
  }

  private checkFiles(action: Action, options: NodeOptions, settings: Settings): void {
    if (action !== "command") throw new Refusal("only a command can have reads and writes");
    const other = (["files", "sharedFolder", "sameProcess"] as const).find((key) => options[key]);
    if (other) {
      throw new Refusal(`a command with reads or writes runs in the current folder, so it cannot have ${other}`);
    }
    this.graph.files.check(settings);
  }

  /** The id outlasts an edit of the command. Otherwise, undoing the edit would find the old node done, with new files. */
  private claimIdOfOutput(writes: readonly string[]): void {
    const [path] = writes.map((each) => shortPath(each, undefined, this.graph.files.folder)).sort();
    this.claimMadeUpId(basename(path!), new Fingerprint().text(path!).value);
  }

  /** An added task may have run under the id already, and the workflow must go on, so the node takes another. */
  private claimId(id: string): void {
    if (this.run.isReserved(id) && !this.renamed.has(id)) {
      const task = this.graph.size;
      this.claimFreeId(id);
      this.renamed.set(id, task);
      this.run.warn(`an added task has the id ${id}, so the workflow's node of that id is ${this.graph.id(task)}`);
    } else if (!this.tryId(id)) throw new Refusal(`there is a node with the id ${id} already`);
  }

  private tryId(id: string): boolean {
    return !this.run.isReserved(id) && this.graph.add(id) !== undefined;
  }

  /** The same call made twice is two nodes, told apart by a count. */
  private claimMadeUpId(program: string, fingerprint: number): void {
    const stem = `${/^\w{1,40}$/.test(program) ? program : program.replace(/[^\w.-]+|^\./g, "_").slice(0, 40)}-${
      shortForm(fingerprint)
    }`;
    this.claimFreeId(stem);
  }

  private claimFreeId(stem: string): void {
    if (this.tryId(stem)) return;
    let count = this.repeats.get(stem) ?? 1;
    while (!this.tryId(`${stem}.${++count}`));
    this.repeats.set(stem, count);
  }
}
