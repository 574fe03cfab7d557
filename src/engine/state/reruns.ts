// The one rule for every input. A task is still done if the rescue file lists it, its parents are still done, --rerun
// does not name it, the files that it names are as they were, and the input does not find it stale. Staleness that
// comes from an edit counts only with --rerun-changed, unless the task names files and its command was edited.
import { counted } from "../../base/units.ts";
import { someOf } from "../../base/wording.ts";
import { State } from "../graph/graph.ts";
import { Selection, type SelectionOptions } from "../graph/selection.ts";
import type { PastSuccesses, Staleness, StaleTasks, Workflow } from "../graph/workflow.ts";
import type { FileCheck } from "./file-check.ts";
import type { StampsRow } from "./journal-records.ts";
import { EDITED_COMMAND } from "./past-attempts.ts";

const FORCED: Staleness = { reason: "--rerun names it" };
const NEW_COMMAND: Staleness = { reason: EDITED_COMMAND.reason };

export interface RerunOptions extends SelectionOptions {
  readonly workflow: Workflow;
  readonly rerunChanged?: boolean;
  readonly checksum?: boolean;
  /**
   * An earlier coordinator of this elastic run has checked the loaded tasks' files. What has changed since is for the
   * next run, as it would be had that coordinator stayed: a task may well have removed a file that it has used up.
   */
  readonly areFilesChecked?: boolean;
  /** The files that collect the tasks' output. */
  readonly outputFiles?: readonly string[];
  warn(text: string): void;
  /** For what is to be expected, such as the tasks that run again after an input was edited. */
  inform?(text: string): void;
}

export class Reruns {
  readonly selection: Selection;
  /** The tasks that were done and run again for a cause of their own. */
  readonly causes: StaleTasks = new Map();
  /** The loaded tasks that were done and run again after a parent or with their group. */
  followers: Int32Array = new Int32Array();
  /** With --checksum: loaded tasks that have lost their DONE line, but get it back if their inputs stay the same. */
  readonly undecided: Set<number> = new Set();
  /** The edited tasks that have yet to be warned of, by the wording of the warning. */
  private readonly edited = new Map<NonNullable<Staleness["warning"]>, number[]>();
  /** The input has been asked about the tasks below this number. */
  private settledCount = 0;
  private hasWarnedOfOutput = false;

  /** `revoked` is what `readRevocations` gives. */
  constructor(
    private readonly options: RerunOptions,
    private readonly past: PastSuccesses,
    private readonly fileCheck?: FileCheck,
    private readonly revoked: ReadonlyMap<string, string> = new Map(),
  ) {
    this.selection = new Selection(options.workflow, options);
  }

  get usesChecksums(): boolean {
    return this.options.checksum === true;
  }

  /** Judges each task as if its parents were done. It changes nothing. */
  findStale(
    tasks: readonly number[] | Int32Array,
    checksFiles: (task: number) => boolean = () => true,
  ): StaleTasks | Promise<StaleTasks> {
    const { options: { workflow, workflow: { graph: { files } } }, past, settledCount } = this;
    const unsettled = settledCount === 0 ? tasks : tasks.filter((task) => task >= settledCount);
    const answer = unsettled.length === 0
      ? new Map()
      : workflow.findStale?.(unsettled, past) ?? (past.isSameInput ? new Map() : past.findEdited(unsettled));
    const named = files.taskCount === 0 ? [] : tasks.filter((task) => files.has(task) && checksFiles(task));
    if (named.length === 0) return answer;
    return Promise.all([answer, this.fileCheck!.findStale(named)]).then(([own, byFiles]) => this.merge(own, byFiles));
  }

  /** The question at the start of a run, about the loaded tasks that the rescue file lists. */
  async findStaleAtStart(): Promise<StaleTasks> {
    const { workflow, areFilesChecked } = this.options;
    // An iterator over a million tasks would leave more garbage than the graph takes.
    const { graph } = workflow, listed = new Int32Array(graph.countIn(State.done));
    let count = 0;
    for (let task = 0, end = graph.size; task < end; task++) {
      if (graph.stateOf(task) === State.done && this.selection.wants(task)) listed[count++] = task;
    }
    // A task that a request added is checked when its turn comes, which it may not have under the last coordinator.
    const checksFiles = (task: number): boolean => !areFilesChecked || workflow.isAdded?.(task) === true;
    return await this.findStale(listed.subarray(0, count), checksFiles);
  }

  /** Throws a Refusal if a task from `first` on may run, and reads a file that does not exist and nobody writes. */
  async refuseMissingInputs(first: number, mayRun: (task: number) => boolean): Promise<void> {
    const { graph, graph: { files } } = this.options.workflow;
    if (files.taskCount === 0 || this.options.areFilesChecked) return;
    const tasks = new Int32Array(graph.size - first).map((_, at) => first + at);
    // A task that a request added is in no file that the user could mend, so it is left to fail by itself.
    const isChecked = (task: number): boolean => files.has(task) && !this.options.workflow.isAdded?.(task);
    await this.fileCheck!.refuseMissingInputs(tasks.filter((task) => isChecked(task) && mayRun(task)));
  }

  /** See `FileCheck`. */
  takeUpdates(): StampsRow[] {
    return this.fileCheck?.takeUpdates() ?? [];
  }

  /** Those of the `asked` tasks that must run again. */
  choose(asked: Iterable<number>, stale: StaleTasks): Set<number> {
    const { revoked, selection: { forced }, options: { workflow: { graph }, rerunChanged } } = this;
    for (const task of forced.size + revoked.size > 0 ? asked : []) {
      const reason = revoked.size > 0 ? revoked.get(graph.id(task)) : undefined;
      if (forced.has(task)) stale.set(task, FORCED);
      else if (reason !== undefined) stale.set(task, { reason });
    }
    const chosen = new Set<number>();
    for (const [task, staleness] of stale) {
      const { warning } = staleness;
      if (warning && !this.edited.get(warning)?.push(task)) this.edited.set(warning, [task]);
      if (warning && !rerunChanged) continue;
      chosen.add(task);
      this.causes.set(task, staleness);
    }
    return chosen;
  }

  /**
   * For a graph that is not yet released. Takes the done mark off what must run again, and returns whether any must.
   * `otherIds` are those that are on record as done and not in the graph; it takes out the ones that must.
   */
  reopen(stale: StaleTasks, otherIds: Set<string> = new Set()): boolean {
    const { workflow: { graph, finalTask }, warn, inform } = this.options;
    const doneBefore = graph.countIn(State.done) + otherIds.size;
    this.settledCount = graph.size;
    const chosen = this.choose(graph.tasksIn(State.done), stale);
    for (const task of chosen) graph.reset(task);
    this.warnOfEdits();
    const isExpected = this.tellOfFiles() || this.selection.forced.size > 0;
    const followers = this.followers = graph.undoDependents();
    if (this.usesChecksums && graph.files.taskCount > 0) this.findUndecided();
    if (followers.length > 0) {
      const verb = this.undecided.size > 0 ? "may" : "will";
      const count = counted(followers.length, "done task");
      (isExpected ? inform : warn)?.(
        `${count} ${verb} run again, after a parent or with a group (${this.named(followers)})`,
      );
    }
    if (finalTask !== undefined && graph.countIn(State.done) < graph.size) graph.reset(finalTask);
    this.forgetParts(chosen, otherIds);
    return graph.countIn(State.done) + otherIds.size < doneBefore;
  }

  warnOfEdits(): void {
    const sequel = this.options.rerunChanged ? "running them again" : "use --rerun-changed to run them again";
    for (const [warning, tasks] of this.edited) {
      this.options.warn(`${warning(tasks.length)} (${this.named(tasks)}); ${sequel}`);
    }
    this.edited.clear();
  }

  /** Call when a task that had succeeded is to run again. */
  warnOfRepeatedOutput(): void {
    const { outputFiles = [], warn } = this.options;
    if (this.hasWarnedOfOutput || outputFiles.length === 0) return;
    this.hasWarnedOfOutput = true;
    warn(`tasks that run again add a second copy of their output to ${outputFiles.join(" and ")}; the first stays`);
  }

  /** A cause that holds by itself goes before one that needs --rerun-changed. */
  private merge(own: StaleTasks, byFiles: StaleTasks): StaleTasks {
    const { files } = this.options.workflow.graph;
    for (const [task, staleness] of own) {
      const isBinding = staleness === EDITED_COMMAND && files.has(task) && !files.warnsOfChanges(task);
      if (isBinding) byFiles.set(task, NEW_COMMAND);
      else if (!staleness.warning || !byFiles.has(task)) byFiles.set(task, staleness);
    }
    return byFiles;
  }

  /** Returns whether any task that names files is stale. */
  private tellOfFiles(): boolean {
    const { workflow: { graph }, inform } = this.options;
    if (graph.files.taskCount === 0) return false;
    const stale = [...this.causes].filter(([task, cause]) =>
      graph.files.has(task) && cause !== FORCED && !cause.warning
    );
    const examples = stale.slice(0, 3).map(([task, { reason }]) => `${graph.id(task)}: ${reason}`);
    if (stale.length > 0) {
      inform?.(`${counted(stale.length, "done task")} out of date (${someOf(examples, stale.length)})`);
    }
    return stale.length > 0;
  }

  /** Forwarded data is taken back when a task loses its DONE line, and a group runs as a whole, so those must run. */
  private findUndecided(): void {
    const { workflow } = this.options;
    const withNewInput = this.causes.keys().filter((task) => this.causes.get(task)!.isOfInput);
    for (const task of [...this.followers, ...withNewInput]) {
      if (!this.selection.wants(task)) continue;
      const { group, pipeForwards, fileForwards } = workflow.spec(task).options;
      if (group === undefined && !pipeForwards && !fileForwards) this.undecided.add(task);
    }
  }

  /** A task starts over, parts and all, if it is stale or named, or comes after one that has yet to run. */
  private forgetParts(chosen: ReadonlySet<number>, otherIds: Set<string>): void {
    const { selection, options: { workflow, workflow: { graph, finalTask } } } = this;
    if (!workflow.ownerOf || otherIds.size === 0) return;
    const startsOver = new Set([...chosen.union(selection.forced)].filter((task) => !selection.isNamedInPart(task)));
    if (finalTask !== undefined && graph.countIn(State.done) < graph.size - 1) startsOver.add(finalTask);
    for (const task of graph.tasksIn(State.waiting)) for (const child of graph.children(task)) startsOver.add(child);
    for (const id of otherIds) if (startsOver.has(workflow.ownerOf(id) ?? -1)) otherIds.delete(id);
  }

  private named(tasks: ArrayLike<number>): string {
    const { graph } = this.options.workflow;
    return someOf(Array.from({ length: Math.min(tasks.length, 3) }, (_, at) => graph.id(tasks[at]!)), tasks.length);
  }
}
