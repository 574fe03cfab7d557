// Carries out requests, whichever way they have come.
import type { Buffer } from "node:buffer";
import { Refusal } from "../../base/errors.ts";
import { Signal } from "../../base/status.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { StopReason } from "../coordinator/events.ts";
import { withoutCollections } from "../graph/garbage.ts";
import type { TaskOptions } from "../graph/task.ts";
import type { ActiveRun, Controller } from "../run/front-end.ts";
import { realDisk } from "../state/disk.ts";
import { Frame } from "../state/journal-records.ts";
import { readListedIds } from "../state/task-list.ts";
import { type AddedTasks, type Objection, refuseIfTooLarge } from "./added-tasks.ts";
import { rowOf } from "./checked-task.ts";
import type { LateCancellations } from "./late-cancellations.ts";
import { MessageData, parseHead } from "./message.ts";
import { readRequest } from "./read-request.ts";
import {
  type Addition,
  AdditionRefusal,
  type Answers,
  type ClientRequest,
  type ErrorAnswer,
  type OutputRequest,
  windowFields,
} from "./requests.ts";

export const STOP_ON_REQUEST: StopReason = { kind: "signal", signal: Signal.terminate, isRequested: true };
/** A run with nothing left to do stays this long for whoever is following a task, and has yet to read its end. */
const FOLLOWER_SECONDS = 1.5;

export interface RequestSender {
  answer(fields: object, data?: MessageData): void;
  /** Only for the run's own client, which hears of the tasks that it has added before the answer. */
  noteAdded?(tasks: readonly number[], known: readonly string[], addition: Addition): void;
}

export interface HandlerParts {
  readonly run: ActiveRun;
  readonly coordinator: Coordinator;
  readonly added: AddedTasks;
  readonly controller: Controller;
  readonly lateCancellations: LateCancellations;
  readonly clock: () => number;
  /** Schedules what `added` has accepted. */
  schedule(): void;
}

type Respond = (answer: Answers[keyof Answers] | ErrorAnswer, data?: MessageData) => void;

function refuseIfUnfit({ tasks }: Addition, bytes: number): void {
  refuseIfTooLarge(bytes);
  if (tasks.some(({ runner, payload }) => (runner ?? payload) !== undefined)) {
    throw new Refusal("a run takes no task with a runner or a payload, except from its own script");
  }
}

export class RequestHandler {
  private isKeptOpen = false;
  /** A script holds its run open until it sends `close` itself, whatever the commands do. */
  private isHeldByScript = false;
  private isOpenOnRecord = false;
  private earlierIds: ReadonlySet<string> | undefined;
  private unwrittenAdditions = 0;
  /** The running tasks whose output was read a moment ago, each with a token for the latest reading. */
  private readonly followed = new Map<number, object>();

  constructor(private readonly parts: HandlerParts) {}

  /** Keeps the run from ending for lack of work. `isAsked` is for --keep-open. */
  open(isAsked: boolean, hasClient: boolean): void {
    this.isHeldByScript = hasClient && this.parts.controller.added !== undefined;
    this.isKeptOpen = isAsked || (hasClient && !this.isHeldByScript);
    this.updateOpenness();
  }

  /** The answer comes at once or later. */
  handle(head: Buffer, data: Buffer, sender: RequestSender): void {
    let id: unknown = null;
    const respond: Respond = (answer, data) => sender.answer({ kind: "answer", id, ...answer }, data);
    try {
      const fields = parseHead(head);
      id = fields.id ?? null;
      const request = readRequest(fields, data);
      if (request.kind === "add" && !this.isScript(sender)) refuseIfUnfit(request, head.length);
      this.carryOut(request, sender, respond);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      respond({ error: error.message, problems: error instanceof AdditionRefusal ? error.problems : undefined });
    }
  }

  private carryOut(request: ClientRequest, sender: RequestSender, respond: Respond): void {
    const { coordinator } = this.parts;
    switch (request.kind) {
      case "add":
        if (this.isScript(sender)) return this.addOwn(request, sender, respond);
        return withoutCollections(() => this.add(request, sender, respond));
      case "cancel":
        return this.cancel(request.tasks, request.ifUnstarted ?? false, sender, respond);
      case "output":
        return this.readOutput(request, respond);
      case "close":
        if (this.isScript(sender)) this.isHeldByScript = false;
        else this.isKeptOpen = false;
        this.updateOpenness();
        return respond({});
      case "stop":
        coordinator.stop(STOP_ON_REQUEST);
        return respond({});
    }
  }

  private isScript(sender: RequestSender): boolean {
    return sender.noteAdded !== undefined && this.parts.controller.added !== undefined;
  }

  private updateOpenness(): void {
    const { run, coordinator, clock } = this.parts, { isKeptOpen, isHeldByScript } = this;
    // A script's hold is not put on record, or a later coordinator would take it for a `close` or for the end of one.
    if (isKeptOpen !== this.isOpenOnRecord) {
      run.state.journal.add(Frame.keptOpen, { time: clock(), isOpen: isKeptOpen });
    }
    this.isOpenOnRecord = isKeptOpen;
    coordinator.awaitsRequests = isKeptOpen || isHeldByScript || this.unwrittenAdditions + this.followed.size > 0;
  }

  /** For an added task that follows one which the workflow has not made so far. */
  private isWaiting(id: string): boolean {
    const { added } = this.parts;
    return added.reserves(id) && added.workflow.graph.find(id) === undefined;
  }

  private cancel(ids: readonly string[], ifUnstarted: boolean, sender: RequestSender, respond: Respond): void {
    const { run: { state }, coordinator, added, added: { workflow: { graph, grows } }, lateCancellations } = this.parts;
    const tasks = new Set(ids.filter((id) => !this.isWaiting(id)).map((id) => this.taskNamed(id)));
    const waiting = [...new Set(ids.filter((id) => this.isWaiting(id) && !state.otherDoneIds.has(id)))];
    for (const id of waiting) {
      lateCancellations.add(id);
      added.stopWaiting(id);
    }
    if (waiting.length > 0) this.parts.schedule();
    coordinator.cancellations.cancel(tasks, ifUnstarted, (applied) => {
      const cancelled = [...applied.map((task) => graph.id(task)), ...waiting];
      if (grows && !this.isScript(sender) && cancelled.length > 0) state.journal.add(Frame.cancelled, cancelled);
      respond({ cancelled });
    });
  }

  private readOutput(request: OutputRequest, respond: Respond): void {
    if (this.isWaiting(request.task)) return respond({ attempt: null });
    const task = this.taskNamed(request.task), { coordinator, run: { reactor } } = this.parts;
    coordinator.liveOutput.read(task, request, (output) => {
      const reading = {}, forget = (): void => (this.followed.delete(task), this.updateOpenness());
      if (output?.isRunning) {
        this.followed.set(task, reading);
        this.updateOpenness();
        reactor.after(FOLLOWER_SECONDS, () => this.followed.get(task) === reading && forget());
      } else forget();
      if (!output) return respond({ attempt: null });
      const { attempt, isRunning } = output, data = new MessageData();
      const [stdout, stderr] = [windowFields(output.stdout, data), windowFields(output.stderr, data)];
      respond({ attempt, isRunning, stdout, stderr }, data);
    });
  }

  private taskNamed(id: string): number {
    const task = this.parts.added.workflow.graph.find(id);
    if (task === undefined) throw new Refusal(`the run has no task '${id}'`);
    return task;
  }

  /** Tasks mostly repeat their requests, and the answer about each is slow to get. */
  private objections(): Objection {
    const answers = new Map<TaskOptions, string | undefined>(), { coordinator, added } = this.parts;
    return (options, isInstant) => {
      if (isInstant) return undefined;
      if (!answers.has(options)) {
        answers.set(options, coordinator.objectionTo(added.workflow.graph.requestFor(options, false)));
      }
      return answers.get(options);
    };
  }

  /** A script makes its tasks anew in each start, so they are not put on record. */
  private addOwn(addition: Addition, sender: RequestSender, respond: Respond): void {
    const { run, added, controller } = this.parts;
    const { tasks, known } = added.check(addition, { objectionTo: this.objections(), isOwn: true });
    const numbers = added.insertOwn(tasks);
    controller.added!(numbers, addition);
    run.add();
    sender.noteAdded!(numbers, known, addition);
    respond({ added: tasks.length, known: known.length });
  }

  private add(addition: Addition, sender: RequestSender, respond: Respond): void {
    const { run: { state: { journal, paths, isResumed }, writes }, added, clock } = this.parts;
    const { graph, graph: { size }, grows } = added.workflow;
    if (grows && isResumed) this.earlierIds ??= readListedIds(realDisk, paths.journal);
    const { tasks, known } = added.check(addition, { objectionTo: this.objections(), earlierIds: this.earlierIds });
    added.accept(tasks);
    if (tasks.length > 0) journal.add(Frame.added, { time: clock(), tasks: tasks.map(rowOf) });
    this.parts.schedule();
    sender.noteAdded?.(Array.from({ length: graph.size - size }, (_, at) => size + at), known, addition);
    const answer = { added: tasks.length, known: known.length };
    // Known tasks wait too, since the request that brought them may not be on disk yet.
    journal.flush();
    writes.add({ kind: "sync", path: paths.journal }, 0, true);
    this.countUnwritten(1);
    writes.afterWritten((isWithoutError) => {
      this.countUnwritten(-1);
      // After an error the run ends, and the client finds out that nobody will answer.
      if (isWithoutError) respond(answer);
    }, true);
  }

  private countUnwritten(change: number): void {
    this.unwrittenAdditions += change;
    this.updateOpenness();
  }
}
