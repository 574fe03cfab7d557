/** A seeded source of choices (Mulberry32). */
export class Random {
  constructor(private state: number) {}

  /** From 0 up to 1. */
  fraction(): number {
    let bits = this.state = (this.state + 0x6d2b79f5) | 0;
    bits = Math.imul(bits ^ bits >>> 15, bits | 1);
    bits ^= bits + Math.imul(bits ^ bits >>> 7, bits | 61);
    return ((bits ^ bits >>> 14) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** Both ends are included. */
  integer(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** Every order of magnitude between the two is as likely as another. */
  magnitude(least: number, most: number): number {
    return least * (most / least) ** this.fraction();
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.integer(0, choices.length - 1)]!;
  }
}
