// A node: what it does, what it waits for, and where its value is.
import { isAbsolute, normalize } from "node:path";
import { Refusal } from "../../base/errors.ts";
import type { KnownTask } from "../../runners/function/tasks.ts";
import { Promised } from "../../runners/function/values.ts";
import { isPattern } from "./files.ts";
import type { NodeError } from "./node-error.ts";
import type { Settings } from "./settings.ts";
import { type FlowState, publicName } from "./state-names.ts";
import type { FileRef, Node, NodeOptions, NodeState } from "./types.ts";
import type { Output } from "./unit.ts";

/** A junction runs nothing. */
export type Action = KnownTask | "command" | "save" | "text" | "junction";

/** A file link: from a node's file, or from a path on the coordinator's disk. */
export interface WantedFile extends Output {
  readonly source: FlowNode | string;
  readonly to: string;
}

/** What a node does, apart from its arguments. Many nodes share one. */
export interface Definition {
  readonly action: Action;
  /** For reports: the function's name, or the command's first word. */
  readonly program: string;
  readonly settings: Settings;
  /** A hash of its code and input files. */
  readonly version: number;
  readonly files?: readonly WantedFile[];
  /** The nodes that run before it in its unit, in order. */
  readonly prelude?: readonly FlowNode[];
}

export interface NodeArguments {
  readonly args: Uint8Array;
  /** The nodes among the arguments, in order. */
  readonly inputs: readonly FlowNode[];
}

/** What a node's methods need from the run. */
export interface NodeActions {
  idOf(task: number): string;
  valueOf(node: FlowNode): Promise<unknown>;
  declare(node: FlowNode, output: Output): void;
  addFileNode(action: "save" | "text", wanted: WantedFile): FlowNode;
  link(parents: readonly Node[], child: FlowNode): void;
  set(node: FlowNode, options: NodeOptions): void;
  hold(node: FlowNode, isHeld: boolean): void;
  stop(node: FlowNode, reason: string): void;
  markDone(node: FlowNode, value: unknown): void;
  reset(node: FlowNode): void;
  fetch(node: FlowNode, path: string, to: string): Promise<void>;
}

export function withinFolder(path: string): string {
  const clean = typeof path === "string" && !path.includes("\0") ? normalize(path) : "";
  if (path === "" || clean === "" || isAbsolute(clean) || /^\.\.(\/|$)/.test(clean)) {
    throw new Refusal(`'${path}' is not a path inside the node's working folder`);
  }
  return clean;
}

/** There may be millions, so a node owns no other object if it can help it. The graph keeps its id. */
export class FlowNode extends Promised implements Node<unknown>, NodeArguments {
  taskState: FlowState = "waiting";
  /** Where its value is in the store. A node that stores none has the offset of its newest parent. */
  offset = 0;
  length = 0;
  hasChildren = false;
  /** Something needs it for itself, and not only as a step of other units. */
  isWanted = false;
  readonly inputs: readonly FlowNode[];
  /** The encoder puts the arguments of many nodes in one buffer. A view of it would be larger than most arguments. */
  private readonly argsBuffer: ArrayBufferLike;
  private readonly argsOffset: number;
  readonly argsLength: number;
  // Few nodes have the fields below, and a field that is only declared takes no room until it is set.
  declare private ownLabel?: string;
  declare outputs?: Output[];
  /** It runs only as a step of other units. */
  declare isAbsorbed?: true;
  /** Its own failure, or that of the ancestor which blocks it. */
  declare error?: NodeError;

  constructor(
    readonly actions: NodeActions,
    readonly task: number,
    public definition: Definition,
    { args, inputs }: NodeArguments,
    /** Over every kind of link. */
    public parents: readonly FlowNode[],
    /** Of its arguments and parents. */
    readonly fingerprint: number,
  ) {
    super();
    this.inputs = inputs;
    ({ buffer: this.argsBuffer, byteOffset: this.argsOffset, length: this.argsLength } = args);
  }

  get state(): NodeState {
    return publicName(this.taskState);
  }

  get id(): string {
    return this.actions.idOf(this.task);
  }

  get label(): string {
    return this.ownLabel ?? this.definition.program;
  }

  set label(label: string) {
    if (label !== this.label) this.ownLabel = label;
  }

  get version(): number {
    return this.definition.version;
  }

  get args(): Uint8Array {
    return new Uint8Array(this.argsBuffer, this.argsOffset, this.argsLength);
  }

  get runsNothing(): boolean {
    return this.isAbsorbed ?? this.definition.action === "junction";
  }

  then<A = unknown, B = never>(
    onValue?: ((value: unknown) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.actions.valueOf(this).then(onValue, onError);
  }

  file(path: string, { optional = false } = {}): FileRef {
    const output = { path: withinFolder(path).replace(/\/$/, ""), isOptional: optional || isPattern(path) };
    this.actions.declare(this, output);
    return new FlowFile(this, output);
  }

  after(nodes: readonly Node[]): this {
    this.actions.link(nodes, this);
    return this;
  }

  set(options: NodeOptions): this {
    this.actions.set(this, options);
    return this;
  }

  hold(): void {
    this.actions.hold(this, true);
  }

  release(): void {
    this.actions.hold(this, false);
  }

  stop(reason = "it was stopped by the workflow"): void {
    this.actions.stop(this, reason);
  }

  markDone(value: unknown): void {
    this.actions.markDone(this, value);
  }

  reset(): void {
    this.actions.reset(this);
  }

  fetch(path: string, to: string): Promise<void> {
    return this.actions.fetch(this, withinFolder(path), to);
  }

  [Symbol.toPrimitive](): never {
    throw new Refusal(`node ${this.id} has no value yet; await it, or pass it as an argument or as a word in a list`);
  }

  toJSON(): string {
    return this.id;
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `Node(${this.id}, ${this.state})`;
  }
}

export class FlowFile implements FileRef {
  constructor(readonly node: FlowNode, readonly output: Output) {}

  get path(): string {
    return this.output.path;
  }

  saveAs(to: string): Node<string> {
    return this.node.actions.addFileNode("save", { ...this.output, source: this.node, to }) as Node<string>;
  }

  text(): Node<string> {
    return this.node.actions.addFileNode("text", { ...this.output, source: this.node, to: "" }) as Node<string>;
  }

  [Symbol.toPrimitive](): never {
    throw new Refusal(`the file ${this.path} is in another node's folder; bring it over with the option 'files'`);
  }
}
