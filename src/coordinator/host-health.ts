// Tells a broken host from a stretch of broken tasks. A host that fails several tasks in a row is paused, and is tried
// again whenever another host finishes something. Failing again after the others succeed, time after time, sets it aside.
import type { Scheduler } from "../graph/scheduler.ts";
import type { Host } from "../graph/workflow.ts";
import type { Timers } from "../base/timers.ts";

const FAILURES_BEFORE_PAUSE = 3;
const STRIKES = 3;
/** A paused host is tried again after this long even if the others are busy with long tasks. */
const PAUSE_SECONDS = 10;

interface Streak {
  /** The tasks that have failed here since the last success. */
  readonly tasks: Set<number>;
  strikes: number;
  /** It was let back in by another host's success. */
  isOnTrial: boolean;
}

export class HostHealth {
  private readonly streaks = new Map<Host, Streak>();
  private readonly paused = new Set<Host>();
  private readonly aside = new Set<Host>();
  private suspects = 0;

  constructor(
    private readonly hostCount: number,
    private readonly scheduler: Scheduler,
    private readonly timers: Timers,
  ) {}

  noteSuccess(host: Host): void {
    if (this.streaks.size === 0 || this.aside.has(host)) return;
    if ((this.streaks.get(host)?.tasks.size ?? 0) >= FAILURES_BEFORE_PAUSE) this.suspects--;
    this.streaks.delete(host);
    this.resumeAll(true);
  }

  /** Returns the tasks that failed there if the host is at fault, and so has been set aside. */
  noteFailure(host: Host, task: number, now: number): number[] | undefined {
    if (this.aside.has(host)) return [task];
    if (this.hostCount < 2 || host.isPrivate) return undefined;
    let streak = this.streaks.get(host);
    if (!streak) this.streaks.set(host, streak = { tasks: new Set(), strikes: 0, isOnTrial: false });
    if (!streak.tasks.has(task) && streak.tasks.add(task).size === FAILURES_BEFORE_PAUSE) this.suspects++;
    const isEveryHostFailing = this.suspects === this.hostCount;
    if (streak.tasks.size < FAILURES_BEFORE_PAUSE || isEveryHostFailing) {
      this.resumeAll(false);
      return undefined;
    }
    if (streak.isOnTrial) streak.strikes++;
    streak.isOnTrial = false;
    this.scheduler.setHostOpen(host, false);
    if (streak.strikes === STRIKES) {
      this.paused.delete(host);
      this.aside.add(host);
      return [...streak.tasks];
    }
    if (!this.paused.has(host)) this.timers.add(now + PAUSE_SECONDS, () => this.resume(host, false));
    this.paused.add(host);
    return undefined;
  }

  isAside(host: Host): boolean {
    return this.aside.has(host);
  }

  /** Returns whether any host was paused. */
  resumeAll(afterSuccess: boolean): boolean {
    if (this.paused.size === 0) return false;
    for (const host of this.paused) this.resume(host, afterSuccess);
    return true;
  }

  private resume(host: Host, afterSuccess: boolean): void {
    if (!this.paused.delete(host)) return;
    const streak = this.streaks.get(host);
    if (streak) streak.isOnTrial = afterSuccess;
    this.scheduler.setHostOpen(host, true);
  }
}
