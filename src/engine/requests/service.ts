// Puts together the parts through which a coordinator takes requests.
import { currentTime } from "../../base/clock.ts";
import { counted } from "../../base/units.ts";
import { someOf } from "../../base/wording.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Listener, Summary } from "../coordinator/events.ts";
import type { Inheritance } from "../coordinator/takeover.ts";
import { State } from "../graph/graph.ts";
import type { Request } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { Admission } from "../run/admission.ts";
import type { ActiveRun, Controller, FrontEnd } from "../run/front-end.ts";
import type { RunOptions } from "../run/options.ts";
import { AddedAttempts } from "../state/added-attempts.ts";
import { requestsForNextRun } from "../state/added-tasks.ts";
import type { Disk } from "../state/disk.ts";
import { statePaths } from "../state/paths.ts";
import type { WriteQueue } from "../state/writer/queue.ts";
import { AddedTasks, type TaskSyntax } from "./added-tasks.ts";
import { ClientSession } from "./client-session.ts";
import { FolderPoller } from "./folder-poller.ts";
import { RequestHandler } from "./handler.ts";
import { hideFromController } from "./hiding.ts";
import { LateCancellations } from "./late-cancellations.ts";

const TO_RUN: readonly number[] = [State.waiting, State.ready, State.held];

export interface RequestServiceOptions {
  readonly frontEnd: FrontEnd;
  readonly workflow: Workflow;
  readonly options: RunOptions;
  readonly syntax: TaskSyntax;
  readonly disk: Disk;
  readonly writes: WriteQueue;
  readonly elastic?: { readonly inheritance: Inheritance };
}

export class RequestService {
  /** With the tasks that earlier requests have added. */
  readonly workflow: Workflow;
  readonly added: AddedTasks;
  /** The input's controller, made safe for added tasks. */
  readonly controller: Controller;
  readonly listeners: readonly Listener[];
  private readonly poller: FolderPoller;
  private readonly session: ClientSession | undefined;
  private readonly lateCancellations: LateCancellations;
  private readonly staysOpen: boolean;
  private begun: { run: ActiveRun; coordinator: Coordinator; admission: Admission } | undefined;

  /** Call it while holding the run's lock. */
  constructor(private readonly setup: RequestServiceOptions) {
    const { frontEnd: { name, controller = {} }, workflow, options, syntax, disk, writes, elastic } = setup;
    const paths = statePaths(name, options.rescue), recorded = requestsForNextRun(disk, paths, options.skipRescue);
    const added = this.added = new AddedTasks(workflow, syntax).restore(recorded);
    added.completeSpec = controller.specOf?.bind(controller);
    added.objectionToChild = controller.objectionToChild?.bind(controller);
    if (workflow.grows) added.attempts = new AddedAttempts(disk, paths.journal, recorded.rows);
    this.workflow = added.workflow;
    this.controller = workflow.grows ? this.besideAddedTasks(controller) : controller;
    this.poller = new FolderPoller(writes, currentTime);
    if (options.client !== undefined) this.session = new ClientSession(options.client, added, this.controller);
    const setbacks = elastic?.inheritance.setbacks ?? [];
    const late = this.lateCancellations = new LateCancellations(workflow.graph, recorded.cancelledIds, setbacks);
    const lateListener: Listener = {
      joined: (...arrival) => late.joined(...arrival),
      tick: () => this.begun?.admission.hasAllTasks && late.apply(),
    };
    this.listeners = [this.poller, this.session ?? [], workflow.grows ? lateListener : []].flat();
    // Every process of an elastic run has the flag, and one that takes over must not undo a `close`.
    this.staysOpen = options.keepOpen === true && !(options.elastic && recorded.isClosed);
  }

  skipped(task: number): void {
    this.controller.skipped?.(task);
    this.session?.skipped(task);
  }

  /** The scheduler has got more tasks, of which these are added ones. Those from before `begin` are seen to there. */
  admitted(tasks: Iterable<number>): void {
    if (!this.begun) return;
    const { run: { state }, coordinator } = this.begun, { added: { attempts }, workflow: { graph } } = this;
    const objections = new Map<Request, string | undefined>();
    for (const task of tasks) {
      if (!TO_RUN.includes(graph.stateOf(task))) continue;
      const request = graph.requestOf(task), start = attempts?.startOf(graph.id(task));
      if (start !== undefined && !state.otherDoneIds.has(graph.id(task))) state.unfinishedSince.set(task, start);
      if (!objections.has(request)) objections.set(request, coordinator.objectionTo(request));
      // The user cannot edit an added task, so one that fits no host must not keep all the others from running.
      const objection = objections.get(request) ?? this.added.objectionToParents(graph.id(task));
      if (objection) coordinator.cancellations.fail(task, `it ${objection}`);
    }
    this.lateCancellations.apply();
  }

  /** Call it once the writer has started, and before the coordinator's first step. */
  begin(run: ActiveRun, coordinator: Coordinator, admission: Admission, isOwner: boolean): void {
    const { added, controller, lateCancellations, workflow: { grows }, setup: { frontEnd: { name } } } = this;
    // A script that has made tasks and not yet described them is about to call `add` itself.
    const schedule = (): void => grows && !admission.hasAllTasks ? undefined : admission.add();
    if (grows) schedule();
    this.begun = { run, coordinator, admission };
    lateCancellations.begin(coordinator.cancellations);
    this.admitted(added.tasks);
    const parts = { run, coordinator, added, controller, lateCancellations, schedule, clock: currentTime };
    const handler = new RequestHandler(parts);
    handler.open(this.staysOpen, this.session !== undefined);
    if (isOwner) this.poller.serve(handler);
    this.session?.serve(name, handler, coordinator, run.reactor);
  }

  private besideAddedTasks(controller: Controller): Controller {
    const hidden = hideFromController(controller, this.workflow.isAdded!), attempts = this.added.attempts!;
    return {
      ...hidden,
      exited(attempt): void {
        // The input may ask at once whether the children are still done.
        if (attempt.result.outcome === "done") attempts.noteSuccess(attempt.id);
        hidden.exited?.(attempt);
      },
      summarised: (summary) => (hidden.summarised?.(summary), this.warnOfWaitingTasks(summary)),
    };
  }

  private warnOfWaitingTasks({ stopReason }: Summary): void {
    const ids = stopReason ? [] : this.added.waitingIds;
    if (ids.length === 0) return;
    const count = counted(ids.length, "added task");
    this.begun?.run.warn(`left out ${count} after a task that the workflow did not make in this run (${someOf(ids)})`);
  }
}
