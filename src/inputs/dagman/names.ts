// Numbers names in the order that they come. For the nodes of a large DAG it takes a fraction of a Map's time.

function hashOf(name: string): number {
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1);
  return hash ^ (hash >>> 15);
}

export class NameTable {
  private readonly names: string[] = [];
  /** Pairs of a hash and a name's number plus 1, or 0 where there is none. At most half of the pairs are in use. */
  private slots = new Int32Array(32);

  find(name: string): number | undefined {
    const stored = this.slots[this.slotOf(hashOf(name), name) + 1]!;
    return stored === 0 ? undefined : stored - 1;
  }

  /** False if the name is there already. */
  add(name: string): boolean {
    const hash = hashOf(name), slot = this.slotOf(hash, name);
    if (this.slots[slot + 1] !== 0) return false;
    this.slots[slot] = hash;
    this.slots[slot + 1] = this.names.push(name);
    if (this.names.length * 4 > this.slots.length) this.grow();
    return true;
  }

  /** The slot that holds the name, or else the free one where it belongs. */
  private slotOf(hash: number, name?: string): number {
    const { slots, names } = this, mask = slots.length - 2;
    let slot = hash & mask;
    while (slots[slot + 1] !== 0 && (slots[slot] !== hash || names[slots[slot + 1]! - 1] !== name)) {
      slot = (slot + 2) & mask;
    }
    return slot;
  }

  private grow(): void {
    const old = this.slots, slots = this.slots = new Int32Array(old.length * 4);
    for (let at = 0; at < old.length; at += 2) {
      if (old[at + 1] === 0) continue;
      const slot = this.slotOf(old[at]!);
      slots[slot] = old[at]!;
      slots[slot + 1] = old[at + 1]!;
    }
  }
}
