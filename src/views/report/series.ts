// A quantity over time in equal bins, so that a report's size does not depend on the number of attempts.

export class Series {
  private readonly partial: Float64Array;
  /** Differences between whole bins, which make a long stretch as cheap to add as a short one. */
  private readonly steps: Float64Array;

  constructor(private readonly bins: number, private readonly span: number) {
    [this.partial, this.steps] = [new Float64Array(bins + 1), new Float64Array(bins + 2)];
  }

  /** Times are from 0 to the span. */
  add(from: number, to: number, amount: number): void {
    if (to <= from || amount === 0) return;
    const start = from / this.span * this.bins;
    const end = Math.min(to / this.span, 1) * this.bins;
    const first = Math.floor(start);
    const last = Math.floor(end);
    this.partial[first]! -= amount * (start - first);
    this.partial[last]! += amount * (end - last);
    this.steps[first]! += amount;
    this.steps[last]! -= amount;
  }

  /** The mean in each bin. */
  means(): number[] {
    let level = 0;
    return Array.from({ length: this.bins }, (_, bin) => Math.max(0, (level += this.steps[bin]!) + this.partial[bin]!));
  }
}

export function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0);
}
