// A job may be suspended by a signal that cannot be caught, or frozen with no signal at all. A loop that turns many
// times a second notices either as a jump of the clock.

/** Far above the longest sleep of a main loop. */
const LONGEST_TURN_SECONDS = 0.5;

export class SuspensionDetector {
  constructor(private lookedAt: number) {}

  /** Call on each turn of the loop. Returns how long the process has stood still since the last one. */
  secondsMissed(now: number): number {
    const missed = now - this.lookedAt - LONGEST_TURN_SECONDS;
    this.lookedAt = now;
    // Part of every gap counts as running time, so that a limit is reached even in a loop that is always slow.
    return missed > 0 ? missed + 0.9 * LONGEST_TURN_SECONDS : 0;
  }
}
