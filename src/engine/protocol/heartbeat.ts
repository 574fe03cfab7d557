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

/**
 * A worker of an elastic run that is cut off ends its tasks after the silence limit, once it has seen from the owner
 * record that the coordinator is alive. The coordinator waits this long, so that no task runs twice at once.
 */
export function elasticSilenceLimit(silenceLimit: number): number {
  return 1.5 * silenceLimit + 5;
}

export function elasticExtraPeriods(silenceLimit: number): number {
  return Math.ceil((elasticSilenceLimit(silenceLimit) / silenceLimit - 1) * PERIODS_PER_TIMEOUT);
}
