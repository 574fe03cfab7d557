// Puts together the parts through which a coordinator takes requests.
import { currentTime } from "../../base/clock.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Listener } from "../coordinator/events.ts";
import { State } from "../graph/graph.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { ActiveRun, FrontEnd } from "../run/front-end.ts";
import type { RunOptions } from "../run/options.ts";
import { requestsForNextRun } from "../state/added-tasks.ts";
import type { Disk } from "../state/disk.ts";
import { statePaths } from "../state/paths.ts";
import type { WriteQueue } from "../state/writer/queue.ts";
import { AddedTasks, type TaskSyntax } from "./added-tasks.ts";
import { ClientSession } from "./client-session.ts";
import { FolderPoller } from "./folder-poller.ts";
import { RequestHandler } from "./handler.ts";

export interface RequestServiceOptions {
  readonly frontEnd: FrontEnd;
  readonly workflow: Workflow;
  readonly options: RunOptions;
  readonly syntax: TaskSyntax;
  readonly disk: Disk;
  readonly writes: WriteQueue;
}

export class RequestService {
  /** With the tasks that earlier requests have added. */
  readonly workflow: Workflow;
  readonly listeners: readonly Listener[];
  private readonly added: AddedTasks;
  private readonly poller: FolderPoller;
  private readonly session: ClientSession | undefined;
  private readonly staysOpen: boolean;

  /** Call it while holding the run's lock. */
  constructor(private readonly setup: RequestServiceOptions) {
    const { frontEnd: { name, controller = {} }, workflow, options, syntax, disk, writes } = setup;
    const recorded = requestsForNextRun(disk, statePaths(name, options.rescue), options.skipRescue);
    const added = this.added = new AddedTasks(workflow, syntax).restore(recorded);
    added.completeSpec = controller.specOf?.bind(controller);
    this.workflow = added.workflow;
    this.poller = new FolderPoller(writes, currentTime);
    if (options.client !== undefined) this.session = new ClientSession(options.client, added, controller);
    this.listeners = this.session ? [this.poller, this.session] : [this.poller];
    // Every process of an elastic run has the flag, and one that takes over must not undo a `close`.
    this.staysOpen = this.session !== undefined ||
      (options.keepOpen === true && !(options.elastic && recorded.isClosed));
  }

  skipped(task: number): void {
    this.session?.skipped(task);
  }

  /** Call it once the writer has started, and before the coordinator's first step. */
  begin(run: ActiveRun, coordinator: Coordinator, isOwner: boolean): void {
    const { added, workflow: { graph }, setup: { frontEnd: { name, controller = {} } } } = this;
    // The user cannot edit an added task, so one that fits no host must not keep all the others from running.
    for (const task of added.tasks) {
      const isToRun = graph.stateOf(task) === State.ready || graph.stateOf(task) === State.waiting;
      const objection = isToRun && coordinator.objectionTo(graph.requestOf(task));
      if (objection) coordinator.cancellations.fail(task, `it ${objection}`);
    }
    const handler = new RequestHandler({ run, coordinator, added, controller, clock: currentTime });
    handler.keepOpen(this.staysOpen);
    if (isOwner) this.poller.serve(handler);
    this.session?.serve(name, handler, coordinator, run.reactor);
  }
}
