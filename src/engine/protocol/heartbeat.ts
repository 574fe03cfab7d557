// Without `srun -K`, only silence tells a rank that another has died. Any message shows that its sender is alive, so a
// heartbeat is sent only after a period in which nothing else was.

const PERIODS_PER_TIMEOUT = 6;

/**
 * Divides time into periods. However long this process is suspended or blocked, that counts as one period, so it is
 * never mistaken for silence of the other side.
 */
export class HeartbeatTimer {
  nextAt: number;
  private readonly period: number;

  constructor(silenceLimit: number, now: number) {
    this.period = silenceLimit / PERIODS_PER_TIMEOUT;
    this.nextAt = now + this.period;
  }

  isDue(now: number): boolean {
    if (now < this.nextAt) return false;
    this.nextAt = now + this.period;
    return true;
  }
}

export function isTooSilent(silentPeriods: number): boolean {
  return silentPeriods > PERIODS_PER_TIMEOUT;
}
