// A cursor over the lines of the inbox, shared by the DAG and rescue scanners.
import { inbox } from "./mailbox";

const LINE_FEED: u8 = 10;

export function isBlank(byte: u8): bool {
  return byte == 32 || byte == 9 || byte == 13;
}

/** Looks at eight bytes at a time. There must be a line feed, and seven bytes of room after it. */
function nextLineFeed(start: usize): usize {
  const ones: u64 = 0x0101010101010101;
  let at = start - 8;
  let found: u64 = 0;
  while (found == 0) {
    // A line feed becomes a zero byte, and the lowest bit that is set in `found` lies in the first of those.
    const word = load<u64>(at += 8) ^ (ones * LINE_FEED);
    found = (word - ones) & ~word & (ones << 7);
  }
  return at + <usize> (ctz(found) >> 3);
}

class LineCursor {
  number: i32 = 0;
  /** The current line without the blanks around it; `at` moves along it. */
  start: usize = 0;
  end: usize = 0;
  at: usize = 0;
  /** The field that `readField` last read. */
  field: usize = 0;
  fieldLength: i32 = 0;
  /** Whether a line feed ended the current line. */
  terminated: bool = false;
  private rest: usize = 0;
  private limit: usize = 0;

  open(length: i32, firstLine: i32): void {
    this.rest = inbox.address;
    this.limit = inbox.address + length;
    this.number = firstLine - 1;
    // The inbox has room past its end. A line feed there lets `readLine` search without a bounds check.
    store<u8>(this.limit, LINE_FEED);
  }

  readLine(): bool {
    let start = this.rest;
    if (start >= this.limit) return false;
    let end = nextLineFeed(start);
    this.rest = end + 1;
    this.terminated = end < this.limit;
    this.number++;
    const hasByteOrderMark = end - start >= 3 && (load<u32>(start) & 0xffffff) == 0xbfbbef;
    if (hasByteOrderMark) start += 3;
    while (start < end && isBlank(load<u8>(start))) start++;
    while (end > start && isBlank(load<u8>(end - 1))) end--;
    this.start = this.at = start;
    this.end = end;
    return true;
  }

  readField(): bool {
    let at = this.at;
    const end = this.end;
    this.field = at;
    while (at < end && !isBlank(load<u8>(at))) at++;
    this.fieldLength = <i32> (at - this.field);
    while (at < end && isBlank(load<u8>(at))) at++;
    this.at = at;
    return this.fieldLength > 0;
  }

  /** Whether the field is this four-letter lower-case word, given as little-endian bytes, in any case. */
  @inline
  fieldIs(keyword: u32): bool {
    return this.fieldLength == 4 && (load<u32>(this.field) | 0x20202020) == keyword;
  }

  @inline
  get isComment(): bool {
    return load<u8>(this.start) == 35;
  }
}

export const line = new LineCursor();
