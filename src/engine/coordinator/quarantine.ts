// Keeps a broken host from failing task after task. docs/recovery.md, "Bad hosts", states the rule.
import { counted } from "../../base/units.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { Host } from "../graph/workflow.ts";

/** Failures in a row that make a host suspect. One that has run tasks well is more likely to have met bad tasks. */
const FAILURES_IF_NEVER_SUCCEEDED = 3;
const FAILURES_AFTER_A_SUCCESS = 10;

interface QuarantinedHost {
  readonly host: Host;
  /** The tasks that failed there and were queued again. */
  readonly tasks: Set<number>;
  failedElsewhere: number;
}

export interface QuarantineClient {
  /** These tasks failed through the fault of their host, and are to get that try back. */
  requeue(tasks: readonly number[]): void;
  warn(text: string): void;
}

export class Quarantine {
  /** For each host, the tasks that have failed there since its last success. */
  private readonly failures = new Map<Host, Set<number>>();
  private readonly hasSucceeded = new Set<Host>();
  /** Hosts with enough failures in a row. They are quarantined as soon as a task succeeds on another host. */
  private readonly suspects = new Set<Host>();
  private readonly quarantined = new Map<Host, QuarantinedHost>();
  /** The quarantine for which each task was queued again. Kept so that a bad task cannot quarantine host after host. */
  private readonly requeuedFor = new Map<number, QuarantinedHost>();
  /** Saves the look-ups for each of a report's many successes. */
  private lastSuccessOn: Host | undefined;

  constructor(private readonly scheduler: Scheduler, private readonly client: QuarantineClient) {}

  noteSuccess(host: Host): void {
    if (host === this.lastSuccessOn || host.isPrivate || this.quarantined.has(host)) return;
    this.hasSucceeded.add(host);
    this.failures.delete(host);
    this.suspects.delete(host);
    for (const suspect of this.suspects) this.begin(suspect);
    this.lastSuccessOn = host;
  }

  /** Returns whether the host is to blame, in which case the attempt uses up no try. */
  noteFailure(host: Host, task: number): boolean {
    this.lastSuccessOn = undefined;
    const earlier = this.requeuedFor.get(task);
    if (earlier && this.quarantined.get(earlier.host) !== earlier) return false;
    const quarantine = this.quarantined.get(host);
    if (quarantine) {
      quarantine.tasks.add(task);
      this.requeuedFor.set(task, quarantine);
      return true;
    }
    // A second failure shows that the task is at fault only if it happens on a host that is known to work.
    if (earlier && this.hasSucceeded.has(host)) {
      if (++earlier.failedElsewhere > earlier.tasks.size / 2) this.end(earlier.host, "its tasks fail elsewhere too");
      return false;
    }
    if (host.isPrivate || !this.scheduler.fitsAnotherHost(task, host)) return false;
    const tasks = (this.failures.get(host) ?? new Set()).add(task);
    this.failures.set(host, tasks);
    const limit = this.hasSucceeded.has(host) ? FAILURES_AFTER_A_SUCCESS : FAILURES_IF_NEVER_SUCCEEDED;
    if (tasks.size >= limit) this.suspects.add(host);
    return false;
  }

  /** For the end of a run, when no further success can come. Returns whether any host was quarantined. */
  beginOverdue(): boolean {
    if (this.suspects.size === 0 || !this.hasSucceeded.values().some((host) => !this.failures.has(host))) return false;
    for (const suspect of this.suspects) this.begin(suspect);
    return true;
  }

  /** For when ready tasks fit no other host. Returns whether any host was in quarantine. */
  endAll(): boolean {
    if (this.quarantined.size === 0) return false;
    for (const host of this.quarantined.keys()) this.end(host, "no other host can run what is left");
    return true;
  }

  private begin(host: Host): void {
    const quarantine = { host, tasks: this.failures.get(host)!, failedElsewhere: 0 };
    this.failures.delete(host);
    this.suspects.delete(host);
    this.quarantined.set(host, quarantine);
    for (const task of quarantine.tasks) this.requeuedFor.set(task, quarantine);
    this.scheduler.setHostOpen(host, false);
    this.client.warn(
      `host ${host.name} is quarantined: ${counted(quarantine.tasks.size, "task")} in a row failed there while ` +
        "tasks succeed on other hosts; they will be run elsewhere",
    );
    this.client.requeue([...quarantine.tasks]);
  }

  private end(host: Host, reason: string): void {
    this.quarantined.delete(host);
    this.scheduler.setHostOpen(host, true);
    this.client.warn(`host ${host.name} is back in use: ${reason}`);
  }
}
