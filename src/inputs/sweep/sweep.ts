// One command for every combination of values. A task's number says which combination it is, so none is stored.
import { Refusal } from "../../base/errors.ts";
import { formatCount } from "../../base/units.ts";
import { quoted } from "../problems.ts";
import { type DefaultRequest, MOST_TASKS } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { graphOf, valuesId } from "./ids.ts";
import type { Source } from "./sources.ts";
import { Template } from "./template.ts";

/** Every text may hold placeholders. */
export interface Pattern extends Pick<TaskOptions, "cwd" | "env" | "inputs" | "reads" | "writes" | "ranks"> {
  readonly command: readonly string[];
}

/** The options that are lists of paths. */
export const PATH_OPTIONS = ["inputs", "reads", "writes"] as const;

export class Sweep {
  readonly size: number;
  private readonly names: string[];
  private readonly command: Template[];
  private readonly cwd: Template | undefined;
  private readonly env: [name: string, value: Template][];
  private readonly paths: [option: typeof PATH_OPTIONS[number], paths: Template[]][];
  private readonly used: Set<number>;

  constructor(readonly pattern: Pattern, readonly sources: readonly Source[]) {
    const names = this.names = sources.flatMap((source) => source.names);
    const repeated = names.find((name, at) => names.indexOf(name) < at);
    if (repeated) throw new Refusal(`the name ${quoted(repeated)} is given twice`);
    this.size = sources.reduce((product, source) => product * source.size, 1);
    if (this.size > MOST_TASKS) {
      const sizes = sources.map((source) => formatCount(source.size)).join(" x ");
      throw new Refusal(`a sweep may have at most ${formatCount(MOST_TASKS)} tasks, and this one has ${sizes}`);
    }
    this.command = pattern.command.map((word) => new Template(word, names));
    this.cwd = pattern.cwd === undefined ? undefined : new Template(pattern.cwd, names);
    this.env = Object.entries(pattern.env ?? {}).map(([name, value]) => [name, new Template(value, names)]);
    this.paths = PATH_OPTIONS.filter((option) => pattern[option])
      .map((option) => [option, pattern[option]!.map((path) => new Template(path, names))]);
    const paths = this.paths.flatMap(([, templates]) => templates);
    const templates = [...this.command, this.cwd, ...paths, ...this.env.map(([, value]) => value)];
    this.used = new Set(templates.flatMap((template) => template?.used ?? []));
    if (this.used.size === 0 && pattern.command.some((word) => word.includes("{}"))) {
      throw new Refusal(`{} stands for nothing here; name the value, as in {${names[0]}}`);
    }
  }

  get warnings(): string[] {
    return this.sources.flatMap((source) => source.warnings ?? []);
  }

  /** The last source changes fastest. */
  valuesOf(task: number): string[] {
    let values: string[] = [];
    this.sources.reduceRight((index, source) => {
      values = source.row(index % source.size).concat(values);
      return Math.floor(index / source.size);
    }, task);
    return values;
  }

  spec(task: number): TaskSpec {
    const values = this.valuesOf(task);
    values.push(String(task + 1));
    const options: TaskOptions = { ranks: this.pattern.ranks, cwd: this.cwd?.fill(values) };
    if (this.env.length > 0) {
      options.env = Object.fromEntries(this.env.map(([name, text]) => [name, text.fill(values)]));
    }
    for (const [option, paths] of this.paths) options[option] = paths.map((path) => path.fill(values));
    return { argv: this.command.map((word) => word.fill(values)), options };
  }

  workflow(defaults: DefaultRequest): Workflow {
    const { ranks, reads, writes } = this.pattern, shared = ranks ? { ranks } : undefined;
    const optionsOf = (task: number): TaskOptions | undefined => reads || writes ? this.spec(task).options : shared;
    const graph = graphOf(this.ids(this.sources.length), this.size, defaults, optionsOf);
    const values = { names: this.names, of: (task: number): string[] => this.valuesOf(task) };
    return { graph, values, warnings: this.warnings, spec: (task) => this.spec(task) };
  }

  /** The ids for the first `count` sources, in the order of the tasks. */
  private *ids(count: number): Generator<string> {
    if (count === 0) return yield "";
    const source = this.sources[count - 1]!;
    const offset = this.sources.slice(0, count - 1).reduce((sum, { names }) => sum + names.length, 0);
    // A column of notes can be edited without making its row a new task.
    const used = [...source.names.keys()].filter((column) => this.used.has(offset + column));
    const pick = (row: readonly string[]): readonly string[] => used.length > 0 ? used.map((at) => row[at]!) : row;
    const names = pick(source.names);
    for (const prefix of this.ids(count - 1)) {
      for (let row = 0; row < source.size; row++) {
        yield (prefix && `${prefix},`) + valuesId(names, pick(source.row(row)));
      }
    }
  }
}
