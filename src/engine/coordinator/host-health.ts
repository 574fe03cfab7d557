// Tells a broken host from a stretch of broken tasks. A host that fails several tasks in a row is paused, and is tried
// again whenever another host finishes something. Failing again after the others succeed, time after time, sets it aside.
// Its failed tasks are then run elsewhere as witnesses, and if most of them fail there too, the host is cleared.
import type { Scheduler } from "../graph/scheduler.ts";
import type { Host } from "../graph/workflow.ts";
import type { Timers } from "../../base/timers.ts";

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

interface Hearing {
  readonly host: Host;
  /** How many more witnesses must fail elsewhere to clear it. */
  failuresNeeded: number;
}

export class HostHealth {
  private readonly streaks = new Map<Host, Streak>();
  private readonly paused = new Set<Host>();
  private readonly aside = new Set<Host>();
  private readonly proven = new Set<Host>();
  /** A witness stays here after it has been heard, so that a broken task is never held against a second host. */
  private readonly witnesses = new Map<number, Hearing | undefined>();
  private suspects = 0;

  constructor(
    private readonly hostCount: number,
    private readonly scheduler: Scheduler,
    private readonly timers: Timers,
    private readonly onCleared: (host: Host, reason: string) => void,
  ) {}

  noteSuccess(host: Host): void {
    if (!host.isPrivate) this.proven.add(host);
    if (this.streaks.size === 0 || this.aside.has(host)) return;
    this.endStreak(host);
    this.resumeAll(true);
  }

  /** Returns the tasks that failed there if the host is at fault, and so has been set aside. */
  noteFailure(host: Host, task: number, now: number): number[] | undefined {
    if (this.aside.has(host)) return [task];
    if (this.hostCount < 2 || host.isPrivate) return undefined;
    if (this.witnesses.has(task)) return void this.hear(task, host);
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
    if (streak.strikes === STRIKES) return this.setAside(host, streak);
    if (!this.paused.has(host)) this.timers.add(now + PAUSE_SECONDS, () => this.resume(host, false));
    this.paused.add(host);
    return undefined;
  }

  /** For when the queue has run out before any verdict: sets aside a host that has only ever failed, unlike others. */
  setAsideUnproven(): [host: Host, victims: number[]] | undefined {
    if (this.proven.size === 0) return undefined;
    for (const [host, streak] of this.streaks) {
      if (this.proven.has(host) || this.aside.has(host) || streak.tasks.size < FAILURES_BEFORE_PAUSE) continue;
      return [host, this.setAside(host, streak)];
    }
    return undefined;
  }

  /** Returns whether any host was aside. */
  clearAll(): boolean {
    if (this.aside.size === 0) return false;
    for (const host of this.aside) this.clear(host, "no other host can run what is left");
    return true;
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

  private endStreak(host: Host): void {
    if ((this.streaks.get(host)?.tasks.size ?? 0) >= FAILURES_BEFORE_PAUSE) this.suspects--;
    this.streaks.delete(host);
  }

  private setAside(host: Host, { tasks }: Streak): number[] {
    this.scheduler.setHostOpen(host, false);
    this.paused.delete(host);
    this.aside.add(host);
    const hearing = { host, failuresNeeded: (tasks.size >> 1) + 1 };
    for (const task of tasks) this.witnesses.set(task, hearing);
    return [...tasks];
  }

  private hear(task: number, failedOn: Host): void {
    // A failure on a host that is under suspicion itself proves nothing, and may yet be pardoned.
    const suspected = this.streaks.get(failedOn)?.tasks;
    if (suspected && suspected.size >= FAILURES_BEFORE_PAUSE) return void suspected.add(task);
    const hearing = this.witnesses.get(task);
    this.witnesses.set(task, undefined);
    if (hearing && --hearing.failuresNeeded === 0) this.clear(hearing.host, "its tasks fail elsewhere too");
  }

  private clear(host: Host, reason: string): void {
    if (!this.aside.delete(host)) return;
    this.endStreak(host);
    this.scheduler.setHostOpen(host, true);
    this.onCleared(host, reason);
  }

  private resume(host: Host, afterSuccess: boolean): void {
    if (!this.paused.delete(host)) return;
    const streak = this.streaks.get(host);
    if (streak) streak.isOnTrial = afterSuccess;
    this.scheduler.setHostOpen(host, true);
  }
}
