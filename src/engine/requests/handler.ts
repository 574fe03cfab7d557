// Carries out requests, whichever way they have come.
import type { Buffer } from "node:buffer";
import { Refusal } from "../../base/errors.ts";
import { Signal } from "../../base/status.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { StopReason } from "../coordinator/events.ts";
import type { ActiveRun, Controller } from "../run/front-end.ts";
import { Frame } from "../state/journal-records.ts";
import { type AddedTasks, refuseIfTooLarge, rowOf } from "./added-tasks.ts";
import { MessageData, parseHead } from "./message.ts";
import { readRequest } from "./read-request.ts";
import {
  type Addition,
  AdditionRefusal,
  type Answers,
  type ClientRequest,
  type ErrorAnswer,
  GROWS_BY_ITSELF,
  type OutputRequest,
  windowFields,
} from "./requests.ts";

export const STOP_ON_REQUEST: StopReason = { kind: "signal", signal: Signal.terminate, isRequested: true };
/** A run with nothing left to do stays this long for whoever is following a task, and has yet to read its end. */
const FOLLOWER_SECONDS = 1.5;

export interface RequestSender {
  answer(fields: object, data?: MessageData): void;
  /** Only for the run's own client, which hears of the tasks that it has added before the answer. */
  noteAdded?(tasks: readonly number[], known: readonly number[], addition: Addition): void;
}

export interface HandlerParts {
  readonly run: ActiveRun;
  readonly coordinator: Coordinator;
  readonly added: AddedTasks;
  readonly controller: Controller;
  readonly clock: () => number;
}

type Respond = (answer: Answers[keyof Answers] | ErrorAnswer, data?: MessageData) => void;

export class RequestHandler {
  private isKeptOpen = false;
  private unwrittenAdditions = 0;
  /** The running tasks whose output was read a moment ago, each with a token for the latest reading. */
  private readonly followed = new Map<number, object>();

  constructor(private readonly parts: HandlerParts) {}

  /** While true, the run does not end for lack of work. */
  keepOpen(isOpen: boolean): void {
    const { run, clock } = this.parts;
    if (isOpen !== this.isKeptOpen) run.state.journal.add(Frame.keptOpen, { time: clock(), isOpen });
    this.isKeptOpen = isOpen;
    this.parts.coordinator.awaitsRequests = isOpen || this.unwrittenAdditions + this.followed.size > 0;
  }

  /** The answer comes at once or later. */
  handle(head: Buffer, data: Buffer, sender: RequestSender): void {
    let id: unknown = null;
    const respond: Respond = (answer, data) => sender.answer({ kind: "answer", id, ...answer }, data);
    try {
      const fields = parseHead(head);
      id = fields.id ?? null;
      const request = readRequest(fields, data);
      if (request.kind === "add") this.refuseIfUnfit(request, head.length, sender);
      this.carryOut(request, sender, respond);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      respond({ error: error.message, problems: error instanceof AdditionRefusal ? error.problems : undefined });
    }
  }

  private carryOut(request: ClientRequest, sender: RequestSender, respond: Respond): void {
    const { coordinator, added: { workflow: { graph } } } = this.parts;
    switch (request.kind) {
      case "add":
        return this.add(request, sender, respond);
      case "cancel":
        return coordinator.cancellations.cancel(
          new Set(request.tasks.map((id) => this.taskNamed(id))),
          request.ifUnstarted ?? false,
          (tasks) => respond({ cancelled: tasks.map((task) => graph.id(task)) }),
        );
      case "output":
        return this.readOutput(request, respond);
      case "close":
        this.keepOpen(false);
        return respond({});
      case "stop":
        coordinator.stop(STOP_ON_REQUEST);
        return respond({});
    }
  }

  private readOutput(request: OutputRequest, respond: Respond): void {
    const task = this.taskNamed(request.task), { coordinator, run: { reactor } } = this.parts;
    coordinator.liveOutput.read(task, request, (output) => {
      const reading = {}, forget = (): void => (this.followed.delete(task), this.keepOpen(this.isKeptOpen));
      if (output?.isRunning) {
        this.followed.set(task, reading);
        this.keepOpen(this.isKeptOpen);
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

  private refuseIfUnfit({ tasks }: Addition, bytes: number, sender: RequestSender): void {
    const { added, controller } = this.parts;
    if (added.workflow.grows) {
      if (!sender.noteAdded || !controller.added) throw new Refusal(GROWS_BY_ITSELF);
      return;
    }
    refuseIfTooLarge(bytes);
    if (tasks.some(({ runner, payload }) => (runner ?? payload) !== undefined)) {
      throw new Refusal("this kind of workflow takes no task with a runner or a payload");
    }
  }

  private add(addition: Addition, sender: RequestSender, respond: Respond): void {
    const { run: { state: { journal, paths }, writes, add }, coordinator, added, controller, clock } = this.parts;
    const { tasks, known } = added.check(addition, (request) => coordinator.objectionTo(request));
    const numbers = added.insert(tasks), { grows } = added.workflow;
    if (grows) controller.added!(numbers, addition);
    else if (tasks.length > 0) journal.add(Frame.added, { time: clock(), tasks: tasks.map(rowOf) });
    add();
    sender.noteAdded?.(numbers, known, addition);
    const answer = { added: tasks.length, known: known.length };
    if (grows) return respond(answer);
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
    this.keepOpen(this.isKeptOpen);
  }
}
