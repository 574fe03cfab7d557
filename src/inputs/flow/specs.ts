// Turns a node into a task for the scheduler and a unit for a worker.
import process from "node:process";
import { causeOf } from "../../base/errors.ts";
import type { Input } from "../../runners/function/values.ts";
import { JOIN_PROGRAM, type TaskOptions, type TaskSpec } from "../../engine/graph/task.ts";
import type { FlowNode } from "./node.ts";
import { shownWords } from "./annotations.ts";
import type { ValueStore } from "../value-store.ts";
import { combine, namesFiles, type Settings } from "./settings.ts";
import type { Mode } from "./types.ts";
import { type FileLink, type Step, type Unit, UNIT_RUNNER } from "./unit.ts";
import { SITES } from "../../runners/start-limiter.ts";

/** The private host for nodes that run on the coordinator, and the pool that names it. */
export const COORDINATOR = "coordinator";

/** MPI counts the bytes of a message in 31 bits. */
const LARGEST_INPUTS_BYTES = 1.5 * 2 ** 30;
const JOIN: TaskSpec = { argv: [JOIN_PROGRAM], options: {} };

export interface SpecOptions {
  readonly mode: Mode;
  readonly tries: number;
  /** Holds the working folders. */
  readonly workFolder: string;
  warn(text: string): void;
}

export class Specs {
  /** Absent while planning. */
  store: ValueStore | undefined;
  private readonly unitSettings = new Map<FlowNode, Settings>();
  private last: { settings: Settings; options: TaskOptions } | undefined;

  constructor(private readonly options: SpecOptions) {}

  /** Those of the node's whole unit. */
  settingsOf(node: FlowNode): Settings {
    const { prelude, settings } = node.definition;
    if (!prelude) return settings;
    if (!this.unitSettings.has(node)) {
      const members = [...prelude, node].map((member) => member.definition.settings);
      const conflict = (option: string): void =>
        this.options.warn(`the nodes that run with ${node.id} differ in ${option}; that of the first counts`);
      this.unitSettings.set(node, combine(members, conflict));
    }
    return this.unitSettings.get(node)!;
  }

  taskOptionsOf(node: FlowNode): TaskOptions {
    const settings = this.settingsOf(node);
    if (this.last?.settings !== settings) this.last = { settings, options: this.taskOptionsFor(settings) };
    return this.last.options;
  }

  folderOf(node: FlowNode): string {
    const settings = this.settingsOf(node), { sharedFolder } = settings;
    if (namesFiles(settings)) return process.cwd();
    return `${this.options.workFolder}/${sharedFolder === undefined ? node.id : `.shared/${sharedFolder}`}`;
  }

  specOf(node: FlowNode): TaskSpec {
    if (node.runsNothing) return { ...JOIN, program: node.definition.program };
    const { action, program } = node.definition;
    const options = this.taskOptionsOf(node);
    const argv = action === "command" ? shownWords(node) : [program];
    const runner = options.pool === SITES ? SITES : UNIT_RUNNER;
    return { argv, options, program, runner, payload: this.store && this.unitOf(node) };
  }

  /** The bytes of the node's value. A step of `unit` stands for itself. */
  inputOf(node: FlowNode, unit?: readonly FlowNode[]): Input {
    if (unit?.includes(node)) return unit.indexOf(node);
    if (node.definition.action !== "junction") return this.store!.read(node);
    return node.inputs.map((input) => this.inputOf(input));
  }

  private taskOptionsFor(settings: Settings): TaskOptions {
    const { mode } = this.options;
    const { cpus, memory, gpus, ranks, priority, timeout, local, uses, retryDelay, tries = this.options.tries } =
      settings;
    const common = { cpus, memory, priority, tries, retryDelay, uses, reads: settings.reads, writes: settings.writes };
    // A site reserves for its jobs and times them, from when they leave its queue.
    if (mode === "sites" && !local) return { ...common, pool: SITES, gpus: 0, timeout: 0 };
    const isPinned = mode === "serial" || (mode === "ranks" && local);
    if (isPinned) {
      return {
        ...common,
        pool: COORDINATOR,
        gpus: 0,
        hidesGpus: gpus === undefined ? undefined : gpus === 0,
        ranks,
        timeout,
      };
    }
    return { ...common, gpus, ranks, timeout };
  }

  private unitOf(node: FlowNode): Unit {
    const { prelude } = node.definition;
    const folder = this.folderOf(node);
    try {
      const members = prelude ? [...prelude, node] : [node];
      if (node.parents.length > 0 && this.inputBytesOf(members) > LARGEST_INPUTS_BYTES) {
        return {
          steps: [],
          folder,
          problem: "its arguments take more than 1.5 GB; pass files, or reduce them in steps",
        };
      }
      const steps = members.map((member) => this.stepOf(member, prelude));
      const settings = this.settingsOf(node), isShared = settings.sharedFolder !== undefined || namesFiles(settings);
      return { steps, folder, isShared, isLocal: settings.local, outputs: node.outputs };
    } catch (error) {
      return { steps: [], folder, problem: causeOf(error) };
    }
  }

  private inputBytesOf(members: readonly FlowNode[]): number {
    let bytes = 0;
    for (const { inputs } of members) for (const input of inputs) bytes += input.length;
    return bytes;
  }

  private stepOf({ id, definition, args, inputs }: FlowNode, prelude: readonly FlowNode[] | undefined): Step {
    const { action, files, settings } = definition;
    return {
      id,
      action: typeof action === "string" ? action as "command" : action.fullName,
      args,
      inputs: inputs.map((input) => this.inputOf(input, prelude)),
      files: files?.map(({ source, ...rest }): FileLink =>
        typeof source === "string"
          ? { ...rest, folder: source }
          : { ...rest, folder: this.folderOf(source), producer: source.task }
      ),
      isMpi: settings.ranks !== undefined,
      env: settings.env,
    };
  }
}
