// The words of one line of a DAG file.
import { LARGEST_COUNT } from "../../base/units.ts";
import { quoted } from "../problems.ts";
import { type FileLine, refuse } from "./sources.ts";

const SPACE = 32;
const QUOTED_WORD = /"((?:[^"\\]|\\.)*)"/y;
const PAIR = /\s*([+\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"']\S*))/y;

/** By the name of a variable as it was written. */
const keys = new Map<string, string>();

function unescaped(text: string): string {
  return text.includes("\\") ? text.replace(/\\(["\\])/g, "$1") : text;
}

export class Words {
  private offset = 0;

  constructor(private readonly text: string, readonly place: FileLine) {}

  /** A word in double quotes may hold spaces. */
  next(): string | undefined {
    const { text } = this, start = this.skipSpace();
    if (start === text.length) return undefined;
    QUOTED_WORD.lastIndex = start;
    const found = text[start] === '"' ? QUOTED_WORD.exec(text) : null;
    if (found) {
      this.offset = QUOTED_WORD.lastIndex;
      return unescaped(found[1]!);
    }
    let end = start;
    while (end < text.length && text.charCodeAt(end) > SPACE) end++;
    this.offset = end;
    return text.slice(start, end);
  }

  /** `what` completes "expected", as in "a node's name". */
  need(what: string): string {
    return this.next() ?? refuse(this.place, `expected ${what} at the end of ${quoted(this.text)}`);
  }

  integer(what: string, least = -LARGEST_COUNT, most = LARGEST_COUNT): number {
    const word = this.need(what), value = Number(word);
    if (/^[+-]?\d+$/.test(word) && value >= least && value <= most) return value;
    const range = most < LARGEST_COUNT ? ` from ${least} to ${most}` : least >= 0 ? ` of ${least} or more` : "";
    return refuse(this.place, `expected ${what}, a whole number${range}, not ${quoted(word)}`);
  }

  /** Takes the next word if it is this keyword. */
  take(keyword: string): boolean {
    const offset = this.skipSpace();
    // Most words differ in their first letter, whatever its case.
    if ((this.text.charCodeAt(offset) & ~SPACE) !== keyword.charCodeAt(0)) return false;
    if (keywordOf(this.next() ?? "") === keyword) return true;
    this.offset = offset;
    return false;
  }

  rest(): string {
    const rest = this.text.slice(this.offset).trim();
    this.offset = this.text.length;
    return rest;
  }

  /** The rest of a VARS line: names in lower case, each followed by its value. */
  pairs(): string[] {
    const pairs: string[] = [];
    do {
      if (this.takePlainPair(pairs)) continue;
      PAIR.lastIndex = this.offset;
      const found = PAIR.exec(this.text) ?? refuse(this.place, `expected name="value", not ${quoted(this.rest())}`);
      this.offset = PAIR.lastIndex;
      const name = found[1]!.toLowerCase();
      if (name.startsWith("queue")) refuse(this.place, `a variable's name must not start with queue: ${quoted(name)}`);
      keys.set(found[1]!, name.replace(/^\+/, "my."));
      pairs.push(keys.get(found[1]!)!, found[3] ?? found[4] ?? unescaped(found[2]!));
    } while (this.offset < this.text.length);
    return pairs;
  }

  end(): void {
    if (this.offset < this.text.length) refuse(this.place, `unexpected ${quoted(this.rest())} at the end of the line`);
  }

  /** Nearly all are `name="value"` with a name seen before and no backslash, which takes no regular expression. */
  private takePlainPair(pairs: string[]): boolean {
    const { text } = this, start = this.skipSpace(), equals = text.indexOf('="', start);
    const end = text.indexOf('"', equals + 2), key = equals < 0 ? undefined : keys.get(text.slice(start, equals));
    if (key === undefined || end < 0) return false;
    const value = text.slice(equals + 2, end);
    if (value.includes("\\")) return false;
    pairs.push(key, value);
    this.offset = end + 1;
    return true;
  }

  private skipSpace(): number {
    while (this.offset < this.text.length && this.text.charCodeAt(this.offset) <= SPACE) this.offset++;
    return this.offset;
  }
}

/** Keywords take any case, and a hyphen for an underscore. Most lines of a large file need no conversion. */
export function keywordOf(word: string): string {
  if (word === "JOB" || word === "VARS" || word === "PARENT" || word === "CHILD") return word;
  const upper = word.toUpperCase();
  return upper.includes("-") ? upper.replaceAll("-", "_") : upper;
}
