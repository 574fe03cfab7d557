// Actions that wait for a time on their owner's clock, real or simulated.

/** Finding due timers scans them all. So scans are this far apart for each pending timer, which bounds their cost. */
const DELAY_PER_TIMER_SECONDS = 1e-6;

export class Timers {
  nextAt = Infinity;
  private pending: { at: number; action: () => void }[] = [];

  add(at: number, action: () => void): void {
    this.pending.push({ at, action });
    this.nextAt = Math.min(this.nextAt, at);
  }

  runDue(now: number): void {
    if (now < this.nextAt) return;
    const due = this.pending.filter(({ at }) => at <= now);
    this.pending = this.pending.filter(({ at }) => at > now);
    const soonest = this.pending.reduce((least, { at }) => Math.min(least, at), Infinity);
    this.nextAt = Math.max(soonest, now + DELAY_PER_TIMER_SECONDS * this.pending.length);
    for (const { action } of due) action();
  }
}
