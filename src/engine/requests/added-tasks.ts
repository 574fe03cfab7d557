// The tasks that requests add to a workflow. The graph cannot take a task back, so an addition is checked whole first.
import process from "node:process";
import { crc32 } from "../../../ffi/checksum.ts";
import { Refusal } from "../../base/errors.ts";
import { counted, formatCount } from "../../base/units.ts";
import { describeCycle, someOf } from "../../base/wording.ts";
import { Graph, MOST_EDGES, MOST_TASKS } from "../graph/graph.ts";
import { JOIN_PROGRAM, type Request, type TaskOptions, type TaskSpec } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { RecordedRequests } from "../state/added-tasks.ts";
import type { AddedRow } from "../state/journal-records.ts";
import { type Addition, type AdditionProblem, AdditionRefusal, type NewTask } from "./requests.ts";

/** What is put on record must fit one frame of the journal. */
const LARGEST_RECORDED_BYTES = 128 << 20;
const MOST_PROBLEMS = 20;

/** How the inputs read a task. Each throws a Refusal for bad text. */
export interface TaskSyntax {
  parseOptions(words: readonly string[]): TaskOptions;
  commandSpec(line: string): TaskSpec;
}

export interface CheckedTask {
  readonly task: NewTask;
  readonly spec: TaskSpec;
  readonly parents: Set<string>;
}

export interface CheckedAddition {
  readonly tasks: CheckedTask[];
  /** Those that the workflow has already. */
  readonly known: number[];
}

/** Says why no host could run a task, to follow its name. */
export type Objection = (request: Request) => string | undefined;

export function refuseIfTooLarge(bytes: number): void {
  if (bytes <= LARGEST_RECORDED_BYTES) return;
  throw new Refusal(`one addition may take at most ${LARGEST_RECORDED_BYTES >> 20} MiB; add the tasks in parts`);
}

export function rowOf({ task: { id, argv, command, options = [], program }, parents }: CheckedTask): AddedRow {
  return [id, command ?? argv!, options, [...parents], program ?? null];
}

function checksumOf({ payload }: TaskSpec): number | undefined {
  return payload instanceof Uint8Array ? crc32(payload) : undefined;
}

export class AddedTasks {
  /** The input's workflow together with the added tasks. */
  readonly workflow: Workflow;
  /** Lets the input complete the spec of an added task that is about to run. */
  completeSpec: ((task: number, spec: TaskSpec) => TaskSpec) | undefined;
  private readonly specs = new Map<number, TaskSpec>();
  /** Of the payloads that have been let go. */
  private readonly checksums = new Map<number, number | undefined>();
  private readonly warnings: string[];
  private lastOptions: { words: string; options: TaskOptions } | undefined;

  constructor(private readonly input: Workflow, private readonly syntax: TaskSyntax) {
    this.warnings = [...input.warnings ?? []];
    const { specs, warnings } = this, isAdded = (task: number): boolean => specs.size > 0 && specs.has(task);
    const spec = (task: number): TaskSpec =>
      isAdded(task) ? this.completeSpec?.(task, specs.get(task)!) ?? specs.get(task)! : input.spec(task);
    // An input that grows by itself hears of each added task, and answers for it.
    const guards = input.grows ? {} : { ...hiding(input, isAdded), isAdded };
    this.workflow = { ...input, ...guards, spec, warnings };
  }

  get tasks(): IteratorObject<number> {
    return this.specs.keys();
  }

  /** For a graph that is not yet released. Where the input has meanwhile got a task of the same id, that one counts. */
  restore({ rows, forgotten }: RecordedRequests): this {
    const { graph, grows } = this.input;
    if (forgotten > 0) {
      this.warnings.push(`starting afresh, without the ${counted(forgotten, "task")} that had been added`);
    }
    if (grows) return this;
    const tasks = new Map<string, CheckedTask>();
    for (const [id, command, options, parents, program] of rows) {
      const text = typeof command === "string" ? { command } : { argv: command };
      const task = { id, ...text, options, program: program ?? undefined };
      if (graph.find(id) === undefined) tasks.set(id, { task, spec: this.specOf(task), parents: new Set(parents) });
    }
    for (const [id, { spec }] of tasks) {
      try {
        graph.files.check(spec.options);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.warnings.push(`leaving out the added task ${id}: ${error.message}`);
        tasks.delete(id);
      }
    }
    const orphans = withoutAncestor(tasks, graph);
    if (orphans.length > 0) {
      this.warnings.push(
        `leaving out ${counted(orphans.length, "added task")} after a task that the workflow no longer has ` +
          `(${someOf(orphans)})`,
      );
    }
    for (const id of orphans) tasks.delete(id);
    if (tasks.size === 0) return this;
    this.insert([...tasks.values()]);
    graph.analyse();
    return this;
  }

  /** Changes nothing. Throws an AdditionRefusal. */
  check({ tasks, edges }: Addition, objectionTo?: Objection): CheckedAddition {
    const { graph } = this.input;
    const problems: AdditionProblem[] = [];
    const complain = (text: string, task: string | undefined, line: number | undefined): void => {
      if (problems.push({ text, task, line }) === MOST_PROBLEMS) throw new AdditionRefusal(problems);
    };
    const fresh = new Map<string, CheckedTask>(), ids = new Set<string>(), known: number[] = [];
    for (const task of tasks) {
      const { id, line } = task, earlier = graph.find(id);
      try {
        if (ids.has(id)) throw new Refusal("it is in this addition twice");
        ids.add(id);
        const spec = this.specOf(task);
        if (earlier === undefined) fresh.set(id, { task, spec: this.allowed(id, spec), parents: new Set() });
        else if (this.isSame(earlier, spec)) known.push(earlier);
        else throw new Refusal("duplicate task; the workflow has it already, with another command or other options");
        const objection = earlier === undefined && objectionTo?.(graph.requestFor(spec.options, isJoin(spec)));
        if (objection) complain(`task ${id} ${objection}`, id, line);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        complain(`task '${id}': ${error.message}`, id, line);
      }
    }
    const children = new Map<number, Set<number>>();
    const isLinked = (parent: number | undefined, child: number): boolean => {
      if (parent === undefined) return false;
      if (!children.has(parent)) children.set(parent, new Set(graph.children(parent)));
      return children.get(parent)!.has(child);
    };
    for (const [parent, child, line] of edges) {
      const unknown = [parent, child].find((id) => !ids.has(id) && graph.find(id) === undefined);
      const oldChild = graph.find(child);
      if (unknown !== undefined) complain(`EDGE names an unknown task, '${unknown}'`, child, line);
      else if (oldChild === undefined) fresh.get(child)?.parents.add(parent);
      else if (!isLinked(graph.find(parent), oldChild)) {
        complain(`task '${child}' is in the workflow already, so it cannot get another parent`, child, line);
      }
    }
    const cycle = findCycle(fresh, (text, { id, line }) => complain(text, id, line));
    if (cycle) {
      const line = edges.find(([parent, child]) => parent === cycle.at(-1) && child === cycle[0])?.[2];
      complain(`this edge closes a cycle: ${describeCycle(cycle, (id) => id)}`, cycle[0], line);
    }
    if (problems.length > 0) throw new AdditionRefusal(problems);
    if (graph.size + fresh.size > MOST_TASKS || graph.edgeCount + edges.length > MOST_EDGES) {
      const limits = `${formatCount(MOST_TASKS)} tasks and ${formatCount(MOST_EDGES)} edges`;
      throw new Refusal(`a workflow may have at most ${limits}`);
    }
    return { tasks: [...fresh.values()], known };
  }

  /** Puts them in the graph, which must then be analysed. Returns their numbers. */
  insert(tasks: readonly CheckedTask[]): number[] {
    const { graph } = this.input;
    const numbers = tasks.map(({ task: { id }, spec }) => {
      const task = graph.add(id)!;
      graph.describe(task, spec.options, isJoin(spec));
      this.specs.set(task, spec);
      return task;
    });
    tasks.forEach(({ parents }, at) => parents.forEach((parent) => graph.link(graph.find(parent)!, numbers[at]!)));
    return numbers;
  }

  /** For a task that is done, since a payload may be large. */
  releasePayload(task: number): void {
    const spec = this.specs.get(task);
    if (spec?.payload === undefined) return;
    this.checksums.set(task, checksumOf(spec));
    this.specs.set(task, { ...spec, payload: undefined });
  }

  private specOf({ argv, command, options: words = [], program, runner, payload }: NewTask): TaskSpec {
    // Tasks mostly repeat their options, and the graph is quicker if it is given the same object.
    if (this.lastOptions?.words !== words.join("\0")) {
      this.lastOptions = { words: words.join("\0"), options: this.syntax.parseOptions(words) };
    }
    const { options } = this.lastOptions;
    if (command === undefined) return { argv: argv!, options, program, runner, payload };
    const spec = this.syntax.commandSpec(command);
    return words.length === 0 ? spec : { ...spec, options: { ...spec.options, ...options } };
  }

  private allowed(id: string, spec: TaskSpec): TaskSpec {
    const { argv, options: { group } } = spec;
    if (!/^[^ \p{Cc}\p{Cs}\ufffd]+$/u.test(id)) throw new Refusal("an id must be text without white space");
    if (!argv[0]) throw new Refusal("no program to run");
    if (group !== undefined && this.input.graph.groups.has(group)) {
      throw new Refusal(`the workflow has the group ${group} already, and all of a group must be added together`);
    }
    this.input.graph.files.check(spec.options, isJoin(spec));
    return spec;
  }

  private isSame(task: number, spec: TaskSpec): boolean {
    const earlier = this.specs.get(task) ?? this.input.spec(task);
    const [left, right] = [earlier, spec].map(({ argv, options, runner }) => [argv, options, runner]);
    // Loaded here, since it is slow to load and few runs come this way.
    const { isDeepStrictEqual } = process.getBuiltinModule("node:util");
    return isDeepStrictEqual(left, right) && (this.checksums.get(task) ?? checksumOf(earlier)) === checksumOf(spec);
  }
}

function isJoin({ argv }: TaskSpec): boolean {
  return argv[0] === JOIN_PROGRAM;
}

/** The input's answers about single tasks, made safe for the tasks that it does not know. */
function hiding(input: Workflow, isAdded: (task: number) => boolean): Partial<Workflow> {
  const { values } = input;
  return {
    annotations: input.annotations && ((task) => isAdded(task) ? undefined : input.annotations!(task)),
    namesOf: input.namesOf && ((task) => isAdded(task) ? [] : input.namesOf!(task)),
    values: values && { ...values, of: (task) => isAdded(task) ? values.names.map(() => "") : values.of(task) },
    findStale: input.findStale &&
      ((tasks, past) => input.findStale!(Iterator.from(tasks).filter((task) => !isAdded(task)), past)),
  };
}

/** The ids of the tasks that follow, directly or not, one that is neither among them nor in the graph. */
function withoutAncestor(tasks: ReadonlyMap<string, CheckedTask>, graph: Graph): string[] {
  const children = new Map<string, string[]>(), found = new Set<string>();
  for (const [id, { parents }] of tasks) {
    for (const parent of parents) {
      if (!tasks.has(parent) && graph.find(parent) === undefined) found.add(id);
      if (!children.get(parent)?.push(id)) children.set(parent, [id]);
    }
  }
  for (const id of found) for (const child of children.get(id) ?? []) found.add(child);
  return [...found];
}

/** Parents first. Files that the tasks cannot share are found on the way, and go to `complain`. */
function findCycle(
  tasks: ReadonlyMap<string, CheckedTask>,
  complain: (text: string, task: NewTask) => void,
): string[] | undefined {
  const earlier = new Set<string>();
  const isInOrder = tasks.entries().every(([id, { parents }]) =>
    parents.values().every((parent) => earlier.has(parent) || !tasks.has(parent)) && earlier.add(id)
  );
  if (isInOrder && !tasks.values().some(({ spec }) => spec.options.writes)) return undefined;
  const graph = new Graph();
  for (const [id, { task, spec }] of tasks) {
    try {
      graph.files.declare(graph.add(id)!, spec.options);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      complain(`task '${id}': ${error.message}`, task);
    }
  }
  for (const [id, { parents }] of tasks) {
    for (const parent of parents) if (tasks.has(parent)) graph.link(graph.find(parent)!, graph.find(id)!);
  }
  return graph.analyse()?.map((task) => graph.id(task));
}
