// What the code for elastic runs may use of the coordinator that it is part of.
import type { Scheduler } from "../graph/scheduler.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { WorkerSettings } from "../protocol/messages.ts";
import type { Assignments } from "./assignments.ts";
import type { Events, StopReason } from "./events.ts";
import type { Ledger } from "./ledger.ts";
import type { Roster } from "./roster.ts";
import type { Verdicts } from "./verdicts.ts";
import type { Member } from "./worker-queue.ts";

export interface CoordinatorParts {
  readonly workflow: Workflow;
  readonly settings: WorkerSettings;
  readonly scheduler: Scheduler;
  readonly roster: Roster;
  readonly assignments: Assignments;
  readonly verdicts: Verdicts;
  readonly ledger: Ledger;
  readonly events: Events;
  /** Takes back the tasks of a member that has been dismissed. */
  takeBackAll(member: Member, reason: string): void;
  /** Records a lost attempt of a task that has been withheld. */
  concludeLost(task: number, reason: string): void;
  /** Makes the attempt of an instant task that has been withheld. */
  runInstant(task: number): void;
  /** Ends this coordinator's term, and leaves the tasks that are running to the next. */
  handOver(reason: StopReason): void;
}
