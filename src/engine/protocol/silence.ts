// Heartbeats: without `srun -K`, nothing else tells a rank that another has died.

const BEATS_PER_LIMIT = 6;

/** Divides time into beats. A pause of this process counts as one, so it is never mistaken for the other's silence. */
export class BeatTimer {
  nextAt: number;
  private readonly period: number;

  constructor(silenceLimit: number, now: number) {
    this.period = silenceLimit / BEATS_PER_LIMIT;
    this.nextAt = now + this.period;
  }

  isDue(now: number): boolean {
    if (now < this.nextAt) return false;
    this.nextAt = now + this.period;
    return true;
  }
}

export function isTooSilent(missedBeats: number): boolean {
  return missedBeats > BEATS_PER_LIMIT;
}
