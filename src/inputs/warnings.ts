// Collects likely slips in an input file. The lines keep their meaning, so these never stop a run.
import { type Buffer, isAscii } from "node:buffer";
import { codePointName, quoted } from "./problems.ts";

const MOST_WARNINGS = 10;
/** A file that has such characters in quotes on every line must not load more slowly for it. */
const MOST_LINES_EXAMINED = 1000;

/** What word processors and web pages put in place of a space, a quote or a dash. */
const PASTED = /[\u00a0\u2000-\u200b\u202f\u2010-\u2015\u2018-\u201e\u2212]/;
const QUOTED_TEXT = /\\.|"(?:[^"\\]|\\.)*"|'[^']*'/g;
/** Names hold real dashes and apostrophes, so those count only at the start of a word or a value. */
const SLIPS: readonly [pattern: RegExp, name: string, fix: string][] = [
  [/[\u00a0\u2000-\u200b\u202f]/, "special space", "it does not separate words; type a plain space"],
  [/(?<=^|[\s=])[\u2018-\u201e]/, "curly quote", `it does not quote; type ' or "`],
  [/(?<=^|\s|\s-)[\u2010-\u2015\u2212](?=\S)/, "typographic dash", "it does not start an option; type - or --"],
];

export class Warnings {
  private readonly found: { line: number; text: string }[] = [];
  private linesExamined = 0;

  constructor(private readonly file: string) {}

  private get isFull(): boolean {
    return this.found.length > MOST_WARNINGS;
  }

  add(line: number, text: string): void {
    if (!this.isFull) this.found.push({ line, text });
  }

  /** Looks for pasted characters in a piece from `wholeLinePieces`. */
  findPasted(piece: Buffer, firstLine: number): void {
    if (this.isFull || this.linesExamined >= MOST_LINES_EXAMINED || isAscii(piece)) return;
    if (!["\xc2\xa0", "\xe2\x80", "\xe2\x88\x92"].some((start) => piece.includes(start, 0, "latin1"))) return;
    for (const [at, text] of piece.toString().split("\n").entries()) {
      if (!PASTED.test(text)) continue;
      if (this.linesExamined++ >= MOST_LINES_EXAMINED) return;
      this.examine(text.trim(), firstLine + at);
    }
  }

  private examine(text: string, line: number): void {
    if (text.startsWith("#")) return;
    const unquoted = text.slice(0, 1 << 14).replace(QUOTED_TEXT, (part) => "x".repeat(part.length));
    for (const [pattern, name, fix] of SLIPS) {
      const at = unquoted.search(pattern);
      if (at < 0) continue;
      const word = text.slice(text.lastIndexOf(" ", at) + 1).split(" ", 1)[0]!;
      return this.add(line, `${quoted(word)} has a ${name} (${codePointName(text[at]!)}), and ${fix}`);
    }
  }

  /** In the order of the file. */
  list(): string[] {
    const texts = this.found.toSorted((left, right) => left.line - right.line).slice(0, MOST_WARNINGS)
      .map(({ line, text }) => `${this.file}:${line}: ${text}`);
    return this.isFull ? [...texts, `${this.file}: further warnings are left out`] : texts;
  }
}
