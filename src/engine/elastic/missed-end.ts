// A coordinator tells only the processes that are connected to it that the run is over. The others learn it here.
import type { Dismissal } from "../protocol/elastic.ts";
import { farewellFor } from "../run/exit-code.ts";
import type { Disk } from "../state/disk.ts";
import { readEnding } from "../state/ending.ts";

/** Make it when the process starts. An end from before that is one after which the user wants the run resumed. */
export class MissedEnd {
  /** It only tells one end from another, so the clock that it comes from does not matter. */
  private readonly earlierTime: number | undefined;

  constructor(private readonly disk: Disk, readonly journal: string) {
    this.earlierTime = readEnding(disk, journal)?.time;
  }

  /** What the coordinator would have said, if the run has ended since this process started. */
  dismissal(): Dismissal | undefined {
    const ending = readEnding(this.disk, this.journal);
    return ending && ending.time !== this.earlierTime ? farewellFor(ending.summary) : undefined;
  }
}
