// A simulated clock: time jumps from one planned action to the next.

interface AgendaEntry {
  readonly at: number;
  /** Actions for the same moment run in the order they were planned. */
  readonly order: number;
  readonly action: () => void;
}

/** Zero stands for "never" in several places, so time starts later. */
const EPOCH = 1000;

function precedes(left: AgendaEntry, right: AgendaEntry): boolean {
  return left.at < right.at || (left.at === right.at && left.order < right.order);
}

export class Agenda {
  now: number = EPOCH;
  /** A binary heap. */
  private readonly entries: AgendaEntry[] = [];
  private planned = 0;

  at(time: number, action: () => void): void {
    const { entries } = this;
    const entry = { at: Math.max(time, this.now), order: this.planned++, action };
    let position = entries.length;
    for (; position > 0 && precedes(entry, entries[(position - 1) >> 1]!); position = (position - 1) >> 1) {
      entries[position] = entries[(position - 1) >> 1]!;
    }
    entries[position] = entry;
  }

  after(seconds: number, action: () => void): void {
    this.at(this.now + seconds, action);
  }

  /** Runs every action up to `time`, and moves the clock there. */
  advanceTo(time: number): void {
    while (this.entries.length > 0 && this.entries[0]!.at <= time) this.advance();
    this.now = time;
  }

  /** Runs the earliest action. Returns false if there is none. */
  advance(): boolean {
    const { entries } = this;
    const first = entries[0];
    if (!first) return false;
    const last = entries.pop()!;
    let position = 0;
    for (let child = 1; child < entries.length; position = child, child = 2 * child + 1) {
      if (child + 1 < entries.length && precedes(entries[child + 1]!, entries[child]!)) child++;
      if (precedes(last, entries[child]!)) break;
      entries[position] = entries[child]!;
    }
    if (last !== first) entries[position] = last;
    this.now = first.at;
    first.action();
    return true;
  }
}
