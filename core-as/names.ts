// Maps byte strings to dense numbers, in order of arrival.
import { Column, NONE } from "./column";

/** The bits of a hash that are those of the name's last byte. */
const LAST_BITS: u32 = 15;
const ENTRIES_PER_CACHE_LINE = 8;

/**
 * Names tend to count up, as in t120, t121, t122. These get hashes that differ only in their lowest bits, and so entries
 * on one page of memory, where entries all over the table would make a large file take twice as long to load.
 */
function hashOf(start: usize, length: i32): u32 {
  if (length == 0) return 0;
  const last = <u32> load<u8>(start + length - 1);
  let hash: u64 = (<u64> length << 8) | (last & ~LAST_BITS);
  for (let at = 0; at < length - 1; at += 8) {
    let word = load<u64>(start + at);
    if (length - 1 - at < 8) word &= (<u64> 1 << (<u64> (length - 1 - at) * 8)) - 1;
    hash = (hash * 0x9e3779b97f4a7c15 ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  return (<u32> ((hash * 0x9e3779b97f4a7c15) >> 32) & ~LAST_BITS) | (last & LAST_BITS);
}

function sameBytes(left: usize, right: usize, length: i32): bool {
  let at = 0;
  for (; at + 8 <= length; at += 8) if (load<u64>(left + at) != load<u64>(right + at)) return false;
  return ((load<u64>(left + at) ^ load<u64>(right + at)) & ((<u64> 1 << (<u64> (length - at) * 8)) - 1)) == 0;
}

export class NameTable {
  count: i32 = 0;
  bytes: Column<u8> = new Column<u8>();
  /** Name n is the bytes from offsets[n] up to offsets[n + 1]. */
  offsets: Column<i32> = new Column<i32>();
  /** Open addressing. An entry holds the hash above the name's number plus one, so a miss reads no name. */
  entries: Column<u64> = new Column<u64>();
  /** The top bits of a hash pick its entry, so growing the table copies it front to back. */
  shift: u32 = 28;

  constructor() {
    this.offsets.reserve(16);
    this.entries.reserve(16);
  }

  @inline
  addressOf(name: i32): usize {
    return this.bytes.address + this.offsets[name];
  }

  @inline
  lengthOf(name: i32): i32 {
    return this.offsets[name + 1] - this.offsets[name];
  }

  @inline
  is(name: i32, start: usize, length: i32): bool {
    return this.lengthOf(name) == length && sameBytes(this.addressOf(name), start, length);
  }

  find(start: usize, length: i32): i32 {
    return <i32> this.entries[this.probe(hashOf(start, length), start, length)] - 1;
  }

  /** Files tend to name tasks in order, and checking the neighbours of the last one spares a cache miss. */
  findNear(guess: i32, start: usize, length: i32): i32 {
    const end = min(guess + 3, this.count);
    for (let name = max(guess - 1, 0); name < end; name++) if (this.is(name, start, length)) return name;
    return this.find(start, length);
  }

  /** The name's number; it equals the earlier count if the name is new. */
  intern(start: usize, length: i32): i32 {
    const hash = hashOf(start, length);
    const position = this.probe(hash, start, length);
    if (this.entries[position] != 0) return <i32> this.entries[position] - 1;
    const name = this.count++;
    const offset = this.offsets[name];
    this.offsets.reserve(name + 2);
    this.bytes.reserve(offset + length);
    memory.copy(this.bytes.address + offset, start, length);
    this.offsets[name + 1] = offset + length;
    this.entries[position] = (<u64> hash << 32) | <u64> (name + 1);
    if (this.count > (this.entries.capacity >> 2) * 3) this.grow();
    return name;
  }

  /** A name that begins with these bytes and is longer, or NONE. */
  findLonger(start: usize, length: i32): i32 {
    for (let name = 0; name < this.count; name++) {
      if (this.lengthOf(name) > length && sameBytes(this.addressOf(name), start, length)) return name;
    }
    return NONE;
  }

  @inline
  private homeOf(hash: u32): i32 {
    return <i32> (hash >> this.shift) + ENTRIES_PER_CACHE_LINE * <i32> (hash & LAST_BITS);
  }

  private probe(hash: u32, start: usize, length: i32): i32 {
    const mask = this.entries.capacity - 1;
    let position = this.homeOf(hash) & mask;
    while (true) {
      const entry = this.entries[position];
      if (entry == 0 || (<u32> (entry >> 32) == hash && this.is(<i32> entry - 1, start, length))) break;
      position = (position + 1) & mask;
    }
    return position;
  }

  private grow(): void {
    const old = this.entries;
    const entries = new Column<u64>();
    entries.reserve(old.capacity * 2);
    this.shift--;
    for (let at = 0; at < old.capacity; at++) {
      const entry = old[at];
      if (entry == 0) continue;
      let position = this.homeOf(<u32> (entry >> 32)) & (entries.capacity - 1);
      while (entries[position] != 0) position = (position + 1) & (entries.capacity - 1);
      entries[position] = entry;
    }
    this.entries = entries;
  }
}
