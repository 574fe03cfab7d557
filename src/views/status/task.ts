// `drover status --task`: one task's attempts, or why it has none.
import { Refusal } from "../../base/errors.ts";
import { formatTable } from "../../base/table.ts";
import { counted, formatDuration, formatSize } from "../../base/units.ts";
import { formatTime } from "../../base/time-of-day.ts";
import { listWithRest } from "../../base/wording.ts";
import { TaskMatcher } from "../../engine/graph/task-matcher.ts";
import type { History } from "../history/history.ts";
import { attemptFields } from "../history/attempt-fields.ts";
import { describeAttempt, describeResources, describeRunState, describeTask } from "../history/phrases.ts";
import { hostNameOf, type PastAttempt, type Run } from "../history/runs.ts";
import { type ShownState, Snapshot } from "../history/snapshot.ts";
import { whyStale } from "./staleness.ts";
import { shortageOf } from "./hosts.ts";

const TASKS_NAMED = 5;
const ATTEMPTS_SHOWN = 50;

/** The ids of a command list end in a hash, which nobody can guess. */
function suggestIds({ graph, size }: History, wanted: string): string {
  const [alike, part] = [new Array<string>(), wanted.trim().replace(/\s+/g, "_").toLowerCase()];
  for (let task = 0; task < size && alike.length < TASKS_NAMED; task++) {
    if (graph.id(task).toLowerCase().includes(part)) alike.push(graph.id(task));
  }
  if (alike.length > 0) return `; did you mean ${alike.join(" or ")}?`;
  return `; its first is ${graph.id(0)}`;
}

/** The id that the user means: itself, or the task with that line of a command list or that label. */
function idFor(history: History, wanted: string): string {
  const { graph, subject, size } = history;
  const id = [wanted, subject.commandId(wanted.trim())].find((id) => graph.find(id) !== undefined);
  if (id !== undefined) return id;
  const labelled = [];
  for (let task = 0; task < size; task++) if (history.labelOf(graph.id(task)) === wanted) labelled.push(graph.id(task));
  if (labelled.length <= 1) return labelled[0] ?? wanted;
  const some = labelled.slice(0, TASKS_NAMED).join(", ") + (labelled.length > TASKS_NAMED ? ", …" : "");
  throw new Refusal(`${counted(labelled.length, "task")} have the label '${wanted}'; give one of their ids: ${some}`);
}

export class NoSuchTask extends Refusal {}

function noSuchTask(history: History, wanted: string, snapshot: Snapshot = new Snapshot(history)): Refusal {
  const hint = history.size > 0 ? suggestIds(history, wanted) : ` (${describeRunState(snapshot)})`;
  return new NoSuchTask(`${history.subject.name} has no task '${wanted}'${hint}`);
}

/** The tasks with these ids, labels or globs, in the workflow's order. Throws a Refusal if a pattern matches none. */
export function matchTasks(history: History, patterns: readonly string[]): number[] {
  const matcher = new TaskMatcher({ graph: history.graph, namesOf: (task) => history.namesOf(task) }, patterns);
  const tasks = [...matcher.find()].filter((task) => task < history.size).sort((left, right) => left - right);
  const [unmatched] = tasks.length === 0 ? patterns : matcher.unmatched;
  if (unmatched !== undefined) throw noSuchTask(history, unmatched);
  return tasks;
}

/** One task, with its attempts in every run that counts. */
export class TaskStatus {
  readonly attempts: { attempt: PastAttempt; run: Run }[] = [];
  readonly state: ShownState;
  readonly snapshot: Snapshot;
  readonly id: string;
  readonly task: number;
  private staleness: string | undefined;

  constructor(private readonly history: History, wanted: string) {
    const id = this.id = idFor(history, wanted);
    this.snapshot = new Snapshot(history, (attempt, _, run) => {
      if (attempt.id === id) this.attempts.push({ attempt, run });
    });
    const task = history.graph.find(id);
    if (task === undefined) throw noSuchTask(history, id, this.snapshot);
    this.task = task;
    this.state = this.snapshot.stateOf(task);
  }

  /** Finds out whether a done task would run again, which means looking at its files. */
  async checkIfStale(): Promise<this> {
    if (this.state === "done") this.staleness = await whyStale(this.history, this.task);
    return this;
  }

  json(): object {
    const { id, state, task, history } = this;
    return {
      id,
      label: history.labelOf(id) ?? null,
      state,
      reason: this.reason() ?? null,
      program: history.programOf(task),
      command: history.specOf(task)?.argv ?? null,
      waitsFor: this.awaited().map((other) => history.graph.id(other)),
      attempts: this.attempts.map(({ attempt, run }) => attemptFields(history, attempt, run)),
    };
  }

  text(): string {
    const { history, task } = this;
    const command = history.commandOf(this.id);
    const facts = Object.entries({
      Task: describeTask(history, this.id),
      State: [this.staleness ? "done, but out of date" : this.state, this.reason()].filter(Boolean).join(": "),
      [command ? "Command" : "Program"]: command ?? history.programOf(task),
      Requests: this.request(),
    }).flatMap(([name, value]) => value ? [[`${name}:`, value]] : []);
    if (this.attempts.length === 0) return formatTable(facts);
    const rows = this.attempts.slice(-ATTEMPTS_SHOWN).map(({ attempt, run }) => [
      String(run.index + 1),
      String(attempt.number),
      hostNameOf(run, attempt),
      formatTime(attempt.start),
      formatDuration(attempt.seconds),
      attempt.peakMemory === undefined ? "" : formatSize(attempt.peakMemory),
      describeAttempt(attempt),
    ]);
    const header = ["RUN", "TRY", "HOST", "STARTED", "TIME", "MEMORY", "OUTCOME"];
    return `${formatTable(facts)}\n\n${formatTable([header, ...rows])}`;
  }

  /** Why the task is in its state, where the state does not say it all. */
  reason(): string | undefined {
    const { state, history: { liveRun, size } } = this;
    const last = this.attempts.at(-1);
    if (this.task >= size) return "the workflow no longer has this task";
    if (state === "done") return this.staleness;
    if (state === "running") {
      return `on ${hostNameOf(last!.run, last!.attempt)} for ${formatDuration(last!.attempt.seconds)}`;
    }
    if (state === "failed" && !last?.attempt.isFinalFailure) return this.history.failureBeforeStart(this.task).reason;
    if (state === "failed" || state === "interrupted") return describeAttempt(last!.attempt);
    const awaited = this.awaited();
    if (awaited.length > 0) return `it needs ${this.name(awaited)}`;
    const { job } = this.history.subject;
    if (job && ["queued", "failed-to-start"].includes(this.snapshot.runState)) {
      return `its job ${job.id} ${this.snapshot.runState === "queued" ? "is" : "has"} ${
        describeRunState(this.snapshot)
      }`;
    }
    if (job && !job.spec.workflow && liveRun) return "it is ready, and waits for its turn on a site";
    if (!liveRun) return "it is ready, but no run is alive";
    if (liveRun.stopReason) return "it is ready, but the run is stopping";
    const shortage = shortageOf(this.history, this.task);
    if (shortage) return `it is ready, and waits for ${shortage.waitsFor}`;
    const again = last?.run === liveRun ? " for another try" : "";
    const others = counted(this.snapshot.counts.running, "running task");
    return `it is ready${again}, and queued for a slot with ${this.request() || "room"} behind ${others}`;
  }

  private request(): string {
    const { history, task } = this;
    const known = this.attempts.at(-1)?.attempt ?? (history.specOf(task) && history.graph.requestOf(task));
    return known && known.cpus > 0 ? describeResources(known) : "";
  }

  /** The parents that are not done or, for a blocked task, the failed tasks behind them. */
  private awaited(): number[] {
    const { history: { graph, size }, snapshot, state } = this;
    if (state !== "waiting" && state !== "blocked") return [];
    const parents = new Map<number, number[]>();
    for (let task = 0; task < size && graph.edgeCount > 0; task++) {
      if (snapshot.stateOf(task) === "done") continue;
      for (const child of graph.children(task)) {
        if (state === "waiting" ? child !== this.task : snapshot.stateOf(child) !== "blocked") continue;
        if (!parents.get(child)?.push(task)) parents.set(child, [task]);
      }
    }
    const found = new Set(parents.get(this.task));
    if (state === "waiting") return [...found];
    for (const task of found) parents.get(task)?.forEach((parent) => found.add(parent));
    return [...found].filter((task) => snapshot.stateOf(task) === "failed");
  }

  private name(tasks: number[]): string {
    const named = tasks.slice(0, TASKS_NAMED).map((task) =>
      `${this.history.graph.id(task)} (${this.snapshot.stateOf(task)})`
    );
    return listWithRest(named, tasks.length);
  }
}
