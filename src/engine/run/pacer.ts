// MPI has no wait that sleeps, so a rank polls: hard just after activity, and less and less as nothing happens.
import type { MpiWorld } from "../../../ffi/mpi.ts";

const SHORTEST_SLEEP_SECONDS = 0.00005;
/** About 1% of a core. Two of these, the coordinator's and a worker's, bound the delay before a task starts. */
export const LONGEST_SLEEP_SECONDS = 0.008;
/** The sleep as a share of the time since the last activity, and so the delay that it can add. */
const BACKOFF = 1 / 4;
/** A long message moves only while its sender polls. */
const SENDING_SLEEP_SECONDS = 0.001;

export class Pacer {
  private activeAt = 0;

  constructor(private readonly world: MpiWorld | undefined, private readonly maySleep: boolean) {}

  /** `leastSleep` is how long nobody needs this rank to look. */
  pollAt(now: number, wasActive: boolean, leastSleep = 0): number {
    if (!this.world) return Infinity;
    if (!this.maySleep) return now;
    if (wasActive) this.activeAt = now;
    const wanted = Math.max(SHORTEST_SLEEP_SECONDS, leastSleep, (now - this.activeAt) * BACKOFF);
    return now + Math.min(wanted, this.world.pendingSends > 0 ? SENDING_SLEEP_SECONDS : LONGEST_SLEEP_SECONDS);
  }
}
