// Lists of numbers that grow as they are set, for when there are too many to give each an object. Every place holds 0
// until it is set. There is a class for each kind of number, because code that sees both runs several times slower.

function withRoomFor<Values extends Int32Array | Float64Array>(at: number, values: Values): Values {
  const larger = new (values.constructor as new (length: number) => Values)(2 * at + 16);
  larger.set(values);
  return larger;
}

export class IntColumn {
  /** One more than the last place that was set. */
  length = 0;
  private values = new Int32Array();

  get(at: number): number {
    return at < this.length ? this.values[at]! : 0;
  }

  set(at: number, value: number): void {
    if (at >= this.values.length) this.values = withRoomFor(at, this.values);
    this.values[at] = value;
    if (at >= this.length) this.length = at + 1;
  }

  push(value: number): void {
    this.set(this.length, value);
  }

  slice(start: number, count: number): number[] {
    // Most are this short, and a literal is made several times faster.
    if (count === 1) return [this.values[start]!];
    const values: number[] = [];
    for (let at = 0; at < count; at++) values.push(this.values[start + at]!);
    return values;
  }
}

export class FloatColumn {
  length = 0;
  private values = new Float64Array();

  get(at: number): number {
    return at < this.length ? this.values[at]! : 0;
  }

  set(at: number, value: number): void {
    if (at >= this.values.length) this.values = withRoomFor(at, this.values);
    this.values[at] = value;
    if (at >= this.length) this.length = at + 1;
  }

  push(value: number): void {
    this.set(this.length, value);
  }

  slice(start: number, count: number): number[] {
    // Most are this short, and a literal is made several times faster.
    if (count === 1) return [this.values[start]!];
    const values: number[] = [];
    for (let at = 0; at < count; at++) values.push(this.values[start + at]!);
    return values;
  }
}
