// The one rule for every input. A task is still done if the rescue file lists it, its parents are still done, and the
// input does not find it stale. Staleness that comes from an edit counts only with --rerun-changed.
import { counted } from "../../base/units.ts";
import { State } from "../graph/graph.ts";
import { Selection, type SelectionOptions } from "../graph/selection.ts";
import type { PastSuccesses, Staleness, StaleTasks, Workflow } from "../graph/workflow.ts";
import { someOf } from "./rescue.ts";

const FORCED: Staleness = { reason: "--rerun names it" };

export interface RerunOptions extends SelectionOptions {
  readonly workflow: Workflow;
  readonly rerunChanged?: boolean;
  /** The files that collect the tasks' output. */
  readonly outputFiles?: readonly string[];
  warn(text: string): void;
}

export class Reruns {
  readonly selection: Selection;
  /** The edited tasks that have yet to be warned of. */
  private readonly edited = new Map<Staleness, number[]>();
  private hasWarnedOfOutput = false;

  constructor(private readonly options: RerunOptions, private readonly past: PastSuccesses) {
    this.selection = new Selection(options.workflow, options);
  }

  /** Puts the question to the input. */
  findStale(tasks: Iterable<number>): StaleTasks | Promise<StaleTasks> {
    const { options: { workflow }, past } = this;
    return workflow.findStale?.(tasks, past) ?? (past.isSameInput ? new Map() : past.findEdited(tasks));
  }

  /** The loaded tasks that the input is asked about. */
  listedAsDone(): Iterable<number> {
    return this.options.workflow.graph.tasksIn(State.done).filter((task) => this.selection.wants(task));
  }

  /** Those of the `asked` tasks that must run again. */
  choose(asked: Iterable<number>, stale: StaleTasks): Set<number> {
    const { forced } = this.selection, chosen = new Set<number>();
    for (const task of forced.size > 0 ? asked : []) if (forced.has(task)) stale.set(task, FORCED);
    for (const [task, staleness] of stale) {
      if (staleness.warning && !this.edited.get(staleness)?.push(task)) this.edited.set(staleness, [task]);
      if (!staleness.warning || this.options.rerunChanged) chosen.add(task);
    }
    return chosen;
  }

  /** For a graph that is not yet released. Takes the done mark off what must run again, and returns whether any must. */
  reopen(stale: StaleTasks): boolean {
    const { workflow: { graph }, warn } = this.options;
    const doneBefore = graph.countIn(State.done);
    for (const task of this.choose(graph.tasksIn(State.done), stale)) graph.reset(task);
    this.warnOfEdits();
    const undone = graph.undoDependents();
    if (undone.length > 0) {
      warn(
        `${counted(undone.length, "done task")} will run again, after a parent or with a group (${this.named(undone)})`,
      );
    }
    return graph.countIn(State.done) < doneBefore;
  }

  warnOfEdits(): void {
    const sequel = this.options.rerunChanged ? "running them again" : "use --rerun-changed to run them again";
    for (const [staleness, tasks] of this.edited) {
      this.options.warn(`${staleness.warning!(tasks.length)} (${this.named(tasks)}); ${sequel}`);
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

  private named(tasks: ArrayLike<number>): string {
    const { graph } = this.options.workflow;
    return someOf(Array.from({ length: Math.min(tasks.length, 3) }, (_, at) => graph.id(tasks[at]!)), tasks.length);
  }
}
