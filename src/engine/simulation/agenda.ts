// A simulated clock: time jumps from one planned action to the next.

/** Zero stands for "never" in several places, so time starts later. */
const EPOCH = 1000;

/** Each node of the heap has this many children, which lie side by side in memory. */
const BRANCHES = 4;

export class Agenda {
  now: number = EPOCH;
  /**
   * A heap of three numbers for each action: its time, its place in the order of planning, which breaks ties, and its
   * index in `actions`. A large machine has millions, and objects would make most of the simulation's time.
   */
  private heap = new Float64Array(3 * 64);
  private size = 0;
  private readonly actions: ((() => void) | undefined)[] = [];
  private readonly freeIndexes: number[] = [];
  private planned = 0;

  at(time: number, action: () => void): void {
    if (3 * this.size === this.heap.length) {
      const larger = new Float64Array(2 * this.heap.length);
      larger.set(this.heap);
      this.heap = larger;
    }
    const at = Math.max(time, this.now);
    const index = this.freeIndexes.pop() ?? this.actions.length;
    this.actions[index] = action;
    let node = this.size++;
    while (node > 0) {
      const parent = (node - 1) / BRANCHES | 0;
      if (this.heap[3 * parent]! <= at) break;
      this.move(parent, node);
      node = parent;
    }
    this.heap[3 * node] = at;
    this.heap[3 * node + 1] = this.planned++;
    this.heap[3 * node + 2] = index;
  }

  after(seconds: number, action: () => void): void {
    this.at(this.now + seconds, action);
  }

  /** Runs every action up to `time`, and moves the clock there. */
  advanceTo(time: number): void {
    while (this.size > 0 && this.heap[0]! <= time) this.advance();
    this.now = time;
  }

  /** Runs the earliest action. Returns false if there is none. */
  advance(): boolean {
    if (this.size === 0) return false;
    this.now = this.heap[0]!;
    const index = this.heap[2]! | 0;
    const last = --this.size;
    let node = 0;
    for (let first = 1; first < last; first = BRANCHES * node + 1) {
      let best = first;
      for (let child = first + 1; child < first + BRANCHES && child < last; child++) {
        if (this.precedes(child, best)) best = child;
      }
      if (this.precedes(last, best)) break;
      this.move(best, node);
      node = best;
    }
    this.move(last, node);
    const action = this.actions[index]!;
    this.actions[index] = undefined;
    this.freeIndexes.push(index);
    action();
    return true;
  }

  private precedes(left: number, right: number): boolean {
    const { heap } = this;
    return heap[3 * left] === heap[3 * right]
      ? heap[3 * left + 1]! < heap[3 * right + 1]!
      : heap[3 * left]! < heap[3 * right]!;
  }

  private move(from: number, to: number): void {
    const { heap } = this;
    heap[3 * to] = heap[3 * from]!;
    heap[3 * to + 1] = heap[3 * from + 1]!;
    heap[3 * to + 2] = heap[3 * from + 2]!;
  }
}
