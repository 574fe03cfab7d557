// Collects what is wrong with an input file, so that several mistakes are reported at once.
import { Refusal } from "../base/errors.ts";

const MOST_REPORTED = 20;
const LONGEST_QUOTE = 80;
const LONGEST_MESSAGE = 1000;
/** Control characters, and what looks like a space or like nothing. */
const INVISIBLE = /[^\P{Cc}\t]|[^\P{Z} ]|\p{Cf}/gu;

/** As in U+00A0. */
export function codePointName(char: string): string {
  return `U+${char.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
}

function revealed(text: string, longest: number): string {
  const short = text.length > longest ? `${text.slice(0, longest)}...` : text;
  return short.replace(INVISIBLE, (char) => `<${codePointName(char)}>`);
}

/** A user's text, shortened and made harmless for a terminal. */
export function quoted(text: string): string {
  return `'${revealed(text, LONGEST_QUOTE)}'`;
}

export class Problems {
  /** Printed after the problems. */
  advice?: string;
  private readonly found: { line: number; text: string }[] = [];

  constructor(private readonly file: string) {}

  /** Throws once there are too many to read. */
  add(line: number, text: string): void {
    this.found.push({ line, text });
    if (this.found.length === MOST_REPORTED) throw this.refusal(`${this.file}: stopped after ${MOST_REPORTED} errors`);
  }

  /** For a problem that makes the rest of the file meaningless. */
  fatal(line: number, text: string): Refusal {
    this.found.push({ line, text });
    return this.refusal();
  }

  throwIfAny(): void {
    if (this.found.length > 0) throw this.refusal();
  }

  private refusal(...closing: string[]): Refusal {
    const lines = this.found.sort((left, right) => left.line - right.line)
      .map(({ line, text }) => `${this.file}:${line}: ${revealed(text, LONGEST_MESSAGE)}`);
    return new Refusal([...lines, ...closing, ...this.advice ? [this.advice] : []].join("\n"));
  }
}
