// A list of numbers that grows as it is set, for when there are too many to give each an object.

type Numbers = Uint8Array | Int32Array | Float64Array;

/** Every place holds 0 until it is set. */
export class NumberColumn {
  /** One more than the last place that was set. */
  length = 0;
  private values: Numbers;

  constructor(private readonly Kind: new (length: number) => Numbers) {
    this.values = new Kind(0);
  }

  get(at: number): number {
    return at < this.length ? this.values[at]! : 0;
  }

  set(at: number, value: number): void {
    if (at >= this.values.length) {
      const larger = new this.Kind(2 * at + 16);
      larger.set(this.values);
      this.values = larger;
    }
    this.values[at] = value;
    if (at >= this.length) this.length = at + 1;
  }

  push(value: number): void {
    this.set(this.length, value);
  }

  slice(start: number, count: number): number[] {
    const values = new Array<number>(count);
    for (let at = 0; at < count; at++) values[at] = this.values[start + at]!;
    return values;
  }
}
