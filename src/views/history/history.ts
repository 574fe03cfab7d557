// A workflow and what has become of it, put together from its files. Nothing here writes, locks or runs anything.
import { currentTime } from "../../base/clock.ts";
import { DroverError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { statusOfExit } from "../../base/status.ts";
import { Graph, State } from "../../engine/graph/graph.ts";
import type { TaskAnnotations, TaskSpec } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { unreadWorkflow } from "../../engine/requests/between-runs.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { attemptRecord, Frame, type RunRecord, type StartRow } from "../../engine/state/journal-records.ts";
import { liveOwner, readOwner } from "../../engine/state/owner.ts";
import type { Holder } from "../../system/lock/holder.ts";
import type { StatePaths } from "../../engine/state/paths.ts";
import { readRescue } from "../../engine/state/rescue.ts";
import { scanTaskList } from "../../engine/state/task-list.ts";
import { isFinished, type JobRecord } from "../../sites/jobs/record.ts";
import { endOf } from "./job-facts.ts";
import { type PastAttempt, readRuns, type Run, type Runs, scanRuns } from "./runs.ts";

const HOST_LOST = "its host was lost";

export interface Subject {
  readonly name: string;
  readonly paths: StatePaths;
  /** The job that was submitted to run it. */
  readonly job?: JobRecord;
  readonly notes?: readonly string[];
  /** A TypeScript workflow was given arguments, so its graph is what it builds with them and not the last run's. */
  readonly hasArguments?: boolean;
  /** Reads the workflow again, if that can be done. `run` is the latest, if there was one. */
  load(run: RunRecord | undefined): Promise<Workflow | undefined>;
  /** The same workflow with the tasks that requests have added, and perhaps those whose parents it has yet to make. */
  withAddedTasks(workflow: Workflow, paths: StatePaths, withWaiting?: boolean): Workflow;
  /** The id that a line would have in a command list. */
  commandId(line: string): string;
}

export type AttemptVisitor = (attempt: PastAttempt, task: number, run: Run) => void;

export class History {
  readonly now: number = currentTime();
  readonly runs: readonly Run[];
  /** Tasks from `size` on are known from earlier runs only. Those that the rescue file lists are marked done. */
  readonly graph: Graph;
  readonly hasRescue: boolean;
  /** The tasks that were declared done or failed without an attempt. */
  readonly verdicts: Map<number, TaskAnnotations["verdict"]> = new Map();
  /** Knows the added tasks, also where the workflow is a script. */
  private readonly withAdded: Workflow;
  private readonly declared: number;
  private readonly programs: string[] = [];
  private annotations: Map<string, TaskAnnotations> | undefined;

  private constructor(
    readonly subject: Subject,
    private readonly journal: Runs,
    readonly workflow: Workflow | undefined,
    /** Set while a run is alive. */
    readonly owner: Holder | undefined,
    /** Caveats for the user, such as a damaged journal. */
    readonly notes: string[],
  ) {
    this.runs = journal.runs;
    this.graph = workflow?.graph ?? new Graph(this.lastRun?.defaults);
    if (journal.listsTasks) this.readTasks();
    this.withAdded = workflow ?? subject.withAddedTasks(unreadWorkflow(this.graph), subject.paths, this.mayMakeMore);
    this.declared = workflow || journal.listsTasks ? this.graph.size : Infinity;
    const rescue = readRescue(realDisk, subject.paths.rescue, this.graph);
    this.hasRescue = rescue !== undefined;
    if (!this.knowsAllTasks) { for (const id of rescue?.unknownIds ?? []) this.graph.markDone(this.taskOf(id)); }
    if (this.liveRun) this.liveRun.end = this.now;
  }

  static async read(subject: Subject): Promise<History> {
    const { paths } = subject;
    // The owner is read before and after the journal. Otherwise a run that begins or ends meanwhile looks killed.
    const earlyOwner = liveOwner(paths.owner);
    const journal = { ...readRuns(paths.journal), ...subject.hasArguments && { listsTasks: false } };
    const run = journal.runs.at(-1);
    let owner = earlyOwner ?? liveOwner(paths.owner);
    if (owner && run?.summary && run.end >= owner.heartbeat) owner = undefined;
    if (run && !run.summary) run.end = Math.max(run.end, readOwner(paths.owner)?.heartbeat ?? 0);

    const notes = [...subject.notes ?? []];
    if (run && subject.job && run.start > (endOf(subject.job) ?? Infinity)) {
      notes.push(`the workflow has been run again since ${subject.job.id} ended, and this is the latest state`);
    }
    if (journal.isDamaged) notes.push(`${paths.journal} is damaged, so some runs or attempts may be missing here`);
    let workflow: Workflow | undefined;
    try {
      if (!journal.listsTasks) workflow = await subject.load(run);
      if (workflow && !subject.hasArguments) workflow = subject.withAddedTasks(workflow, paths);
    } catch (error) {
      if (!run || subject.hasArguments || !(error instanceof DroverError)) throw error;
      notes.push(`only the tasks that have started are known: ${error.message.split("\n")[0]}`);
    }
    if (workflow && run && (run.digest ?? undefined) !== workflow.digest) {
      notes.push(`${run.source.path} has changed since the last run began; these are the tasks that it has now`);
    }
    return new History(subject, journal, workflow, owner, notes);
  }

  get lastRun(): Run | undefined {
    return this.runs.at(-1);
  }

  get liveRun(): Run | undefined {
    const { job } = this.subject;
    // A job without a workflow is shown as a run, but has no process that owns one.
    const isAlive = this.owner !== undefined || (job !== undefined && !job.spec.workflow && !isFinished(job));
    return isAlive && !this.lastRun?.summary ? this.lastRun : undefined;
  }

  /** Only a run that has done everything shows which tasks a script makes. */
  private get mayMakeMore(): boolean {
    const summary = this.lastRun?.summary;
    return !summary || Boolean(summary.stopReason) || summary.done < summary.total;
  }

  get knowsAllTasks(): boolean {
    return this.declared !== Infinity;
  }

  /** How many tasks of the graph belong to the workflow. */
  get size(): number {
    return Math.min(this.declared, this.graph.size);
  }

  isListedDone(task: number): boolean {
    return this.graph.stateOf(task) === State.done;
  }

  get isTypeScript(): boolean {
    return this.journal.listsTasks ? this.lastRun!.source.kind !== "job" : this.workflow?.annotations !== undefined;
  }

  /** A task's label, note and links. They are read from the journal on first use, since most views need none. */
  annotationsOf(id: string): TaskAnnotations | undefined {
    if (!this.journal.listsTasks) {
      const task = this.workflow?.annotations && this.graph.find(id);
      return task !== undefined && task < this.size ? this.workflow!.annotations!(task) : undefined;
    }
    if (!this.annotations) {
      const found = this.annotations = new Map();
      scanTaskList(
        realDisk,
        this.subject.paths.journal,
        ([id, , , annotations]) => annotations && found.set(id, { ...found.get(id), ...annotations }),
      );
    }
    return this.annotations.get(id);
  }

  /** A TypeScript node that was given no label goes by its id, or by its program if the id was made up from that. */
  labelOf(id: string): string | undefined {
    const given = this.annotationsOf(id)?.label;
    if (given !== undefined || !this.isTypeScript) return given;
    const program = this.programOf(this.graph.find(id) ?? Infinity);
    return program !== "" && id.startsWith(`${program}-`) ? program : id;
  }

  /** A task's command as it would be typed, if it is known. */
  commandOf(id: string): string | undefined {
    const task = this.graph.find(id) ?? Infinity;
    if ((this.journal.listsTasks || this.isTypeScript) && !this.isAdded(task)) return this.annotationsOf(id)?.command;
    const argv = this.specOf(task)?.argv;
    if (!argv) return undefined;
    return argv.length === 3 && argv[0] === "/bin/sh" && argv[1] === "-c" ? argv[2] : shellJoin(argv);
  }

  /** What else users may call the task, besides its id. */
  namesOf(task: number): readonly string[] {
    if (task >= this.size) return [];
    const id = this.graph.id(task), label = this.labelOf(id);
    const command = this.workflow?.namesOf && this.isAdded(task) ? this.commandOf(id) : undefined;
    return [...this.workflow?.namesOf?.(task) ?? [], label, command].filter((name) => name !== undefined);
  }

  /** It came from a request, and not from the workflow's file. */
  isAdded(task: number): boolean {
    return this.withAdded.isAdded?.(task) ?? false;
  }

  get sweepValues(): Workflow["values"] {
    return this.workflow?.values;
  }

  specOf(task: number): TaskSpec | undefined {
    if (this.isAdded(task)) return this.withAdded.spec(task);
    return task < this.size ? this.workflow?.spec(task) : undefined;
  }

  programOf(task: number): string {
    const spec = this.specOf(task);
    return spec?.program ?? spec?.argv[0] ?? this.programs[task] ?? "";
  }

  /**
   * Visits the attempts in the order in which they ended, run by run. Unfinished ones come last in their run.
   * `onListed` is called at the point where each task was added to a run; a request has its time on record.
   */
  eachAttempt(visit: AttemptVisitor, onListed?: (task: number, run: Run, time?: number) => void): void {
    const open = new Map<number, StartRow>();
    /** Started under an earlier coordinator of this elastic run. The next one takes them over if their host is alive. */
    const inherited = new Map<number, StartRow>();
    let current: Run | undefined;
    const closeRun = (): void => {
      for (const [task, row] of [...inherited, ...open]) visit(this.openAttempt(task, row, current!), task, current!);
      inherited.clear();
    };
    /** Returns the inherited attempt if the new record, with this host, is about the same one. */
    const settle = (task: number, host: number): StartRow | undefined => {
      const row = inherited.get(task);
      inherited.delete(task);
      if (!row || row[2] === host || host < 0) return row;
      visit({ ...this.openAttempt(task, row, current!), outcome: "lost", reason: HOST_LOST }, task, current!);
    };
    scanRuns(this.subject.paths.journal, this.journal, (run) => {
      if (run === current) open.forEach((row, task) => inherited.set(task, row));
      else closeRun();
      open.clear();
      current = run;
      return {
        [Frame.tasks]: onListed &&
          ((rows) => rows.forEach(([id, , , more]) => more?.site || onListed(this.taskOf(id), run))),
        [Frame.added]: onListed && (({ tasks, time }) => tasks.forEach(([id]) => onListed(this.taskOf(id), run, time))),
        [Frame.starts]: (rows) => {
          for (const row of rows) {
            if (inherited.size > 0) settle(this.taskOf(row[0]), row[2]);
            open.set(this.taskOf(row[0]), row);
            if (!run.summary) run.end = Math.max(run.end, row[4]);
          }
        },
        [Frame.attempts]: (rows) => {
          for (const row of rows) {
            const task = this.taskOf(row[0]);
            let attempt = attemptRecord(row);
            const begun = inherited.size > 0 ? settle(task, attempt.host) : undefined;
            // A new coordinator records the loss of an attempt without knowing where or when it ran.
            if (begun && attempt.host < 0) {
              const { host, slot, start, seconds } = this.openAttempt(task, begun, run);
              attempt = { ...attempt, host, slot, start, seconds };
            }
            if (open.get(task)?.[1] === attempt.number) open.delete(task);
            if (!this.knowsAllTasks) this.programs[task] ??= attempt.program;
            if (!run.summary) run.end = Math.max(run.end, attempt.start + attempt.seconds);
            visit(attempt, task, run);
          }
        },
      };
    });
    closeRun();
  }

  /** Stands in for the attempt of a task that failed without having one. Its number is 0 and it has no host. */
  failureBeforeStart(task: number): PastAttempt {
    const id = this.graph.id(task), run = this.lastRun!;
    const reason = `it did not start: ${this.annotationsOf(id)?.reason ?? "the workflow stopped it"}`;
    return {
      ...this.openAttempt(task, [id, 0, -1, -1, run.end, 0], run),
      outcome: "cancelled",
      isFinalFailure: true,
      reason,
    };
  }

  private openAttempt(task: number, [id, number, host, slot, start, cpus]: StartRow, run: Run): PastAttempt {
    const isLive = run === this.liveRun, hostLeft = run.stays?.get(host)?.left;
    const { memory, gpus } = this.graph.requestOf(task);
    return {
      ...{ id, number, host, slot, start, cpus, memory, gpus },
      site: isLive && run.hosts[host]?.isPrivate ? this.annotationsOf(id)?.site : undefined,
      seconds: Math.max(0, (hostLeft ?? run.end) - start),
      outcome: hostLeft ? "lost" : isLive ? "running" : "interrupted",
      status: statusOfExit(1),
      isFinalFailure: false,
      commandHash: 0,
      program: this.programOf(task),
      cpuSeconds: 0,
      peakMemory: undefined,
      reason: hostLeft ? HOST_LOST : isLive ? undefined : "the run was killed",
      stdout: undefined,
      stderr: undefined,
    };
  }

  private taskOf(id: string): number {
    return this.graph.find(id) ?? this.graph.add(id)!;
  }

  private readTasks(): void {
    const { graph } = this;
    const names = new Map<string, string>();
    scanTaskList(realDisk, this.subject.paths.journal, ([id, parentIds, program, annotations]) => {
      const task = this.taskOf(id);
      if (annotations?.verdict !== undefined) this.verdicts.set(task, annotations.verdict);
      if (!names.has(program)) names.set(program, program);
      this.programs[task] ||= names.get(program)!;
      for (const parentId of parentIds) graph.link(this.taskOf(parentId), task);
    });
    graph.analyse();
  }
}
