// The attempts that a worker has, by task. Each is added and removed once, and a Map would keep rebuilding itself to
// clear out the removed ones, which takes a tenth of the coordinator's time. So attempts are chained in buckets.

export interface TableEntry<Entry> {
  readonly task: number;
  nextInBucket: Entry | undefined;
}

const FIRST_BUCKETS = 4;

export class AttemptTable<Entry extends TableEntry<Entry>> {
  size = 0;
  /** Their number is a power of two. */
  private buckets: (Entry | undefined)[] = new Array(FIRST_BUCKETS).fill(undefined);

  get(task: number): Entry | undefined {
    let entry = this.buckets[this.bucketOf(task)];
    while (entry && entry.task !== task) entry = entry.nextInBucket;
    return entry;
  }

  /** Its task must not be in the table. */
  add(entry: Entry): void {
    if (++this.size > this.buckets.length) {
      const entries = this.entries();
      this.buckets = new Array(2 * this.buckets.length).fill(undefined);
      for (const each of entries) this.link(each);
    }
    this.link(entry);
  }

  /** Removes the task's entry, and returns it. */
  take(task: number): Entry | undefined {
    const bucket = this.bucketOf(task);
    let previous: Entry | undefined, entry = this.buckets[bucket];
    for (; entry && entry.task !== task; entry = entry.nextInBucket) previous = entry;
    if (!entry) return undefined;
    if (previous) previous.nextInBucket = entry.nextInBucket;
    else this.buckets[bucket] = entry.nextInBucket;
    entry.nextInBucket = undefined;
    this.size--;
    return entry;
  }

  /** In rising order. */
  tasks(): number[] {
    return this.entries().map(({ task }) => task).sort((left, right) => left - right);
  }

  clear(): void {
    this.buckets.fill(undefined);
    this.size = 0;
  }

  /** Neighbouring tasks get neighbouring buckets. The high bits are mixed in for tasks that are evenly spaced. */
  private bucketOf(task: number): number {
    return (task + (task >> 7) + (task >> 14)) & (this.buckets.length - 1);
  }

  private link(entry: Entry): void {
    const bucket = this.bucketOf(entry.task);
    entry.nextInBucket = this.buckets[bucket];
    this.buckets[bucket] = entry;
  }

  private entries(): Entry[] {
    const entries: Entry[] = [];
    for (let entry of this.buckets) for (; entry; entry = entry.nextInBucket) entries.push(entry);
    return entries;
  }
}
