// The words of one line of a DAG file.
import { LARGEST_COUNT } from "../../base/units.ts";
import { quoted } from "../problems.ts";
import { type FileLine, refuse } from "./sources.ts";

const [SPACE, QUOTE, BACKSLASH] = [32, 34, 92];
const USUAL_KEYWORDS = ["JOB", "VARS", "PARENT"];
const QUOTED_WORD = /"((?:[^"\\]|\\.)*)"/y;
const PAIR = /\s*([+\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"']\S*))/y;

/** For each place in a VARS line, the latest variable there: how it began, as in `Name="`, and its key. */
const latest: { opener: string; key: string }[] = [];

function unescaped(text: string): string {
  return text.includes("\\") ? text.replace(/\\(["\\])/g, "$1") : text;
}

export class Words {
  private offset = 0;

  constructor(readonly text: string, readonly place: FileLine) {}

  get isOver(): boolean {
    return this.skipSpace() === this.text.length;
  }

  /** A word in double quotes may hold spaces. */
  next(): string | undefined {
    const { text } = this, start = this.skipSpace();
    if (start === text.length) return undefined;
    QUOTED_WORD.lastIndex = start;
    const found = text.charCodeAt(start) === QUOTE ? QUOTED_WORD.exec(text) : null;
    if (found) {
      this.offset = QUOTED_WORD.lastIndex;
      return unescaped(found[1]!);
    }
    let end = start;
    while (end < text.length && text.charCodeAt(end) > SPACE) end++;
    this.offset = end;
    return text.slice(start, end);
  }

  /** The first word, as a keyword. Nearly all lines of a large file start with one of a few, which need no new string. */
  keyword(): string {
    for (const keyword of USUAL_KEYWORDS) {
      if (this.text.charCodeAt(keyword.length) !== SPACE || !this.text.startsWith(keyword)) continue;
      this.offset = keyword.length;
      return keyword;
    }
    return keywordOf(this.next() ?? "");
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
    this.offset += keyword.length;
    if (this.text.startsWith(keyword, offset) && this.text.charCodeAt(this.offset) === SPACE) return true;
    this.offset = offset;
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
      const key = name.replace(/^\+/, "my.");
      latest[pairs.length / 2] = { opener: `${found[1]}="`, key };
      pairs.push(key, found[3] ?? found[4] ?? unescaped(found[2]!));
    } while (this.offset < this.text.length);
    return pairs;
  }

  end(): void {
    if (this.offset < this.text.length) refuse(this.place, `unexpected ${quoted(this.rest())} at the end of the line`);
  }

  /** Nearly all are `name="value"` with the names of the line before and no backslash, which takes no regular expression. */
  private takePlainPair(pairs: string[]): boolean {
    const { text } = this, known = latest[pairs.length / 2];
    if (!known || !text.startsWith(known.opener, this.skipSpace())) return false;
    const start = this.offset + known.opener.length;
    let end = start;
    for (; text.charCodeAt(end) !== QUOTE; end++) {
      if (end === text.length || text.charCodeAt(end) === BACKSLASH) return false;
    }
    pairs.push(known.key, text.slice(start, end));
    this.offset = end + 1;
    return true;
  }

  private skipSpace(): number {
    while (this.offset < this.text.length && this.text.charCodeAt(this.offset) <= SPACE) this.offset++;
    return this.offset;
  }
}

/** Keywords take any case, and a hyphen for an underscore. */
export function keywordOf(word: string): string {
  const upper = word.toUpperCase();
  return upper.includes("-") ? upper.replaceAll("-", "_") : upper;
}
