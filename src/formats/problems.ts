// Collects what is wrong with an input file, so that several mistakes are reported at once.
import { Refusal } from "../base/errors.ts";

const MOST_REPORTED = 20;
const LONGEST_QUOTE = 80;

/** A user's text, shortened and made harmless for a terminal. */
export function quoted(text: string): string {
  const short = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
  return `'${short.replace(/\p{Cc}/gu, " ")}'`;
}

export class Problems {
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
      .map(({ line, text }) => `${this.file}:${line}: ${text}`);
    return new Refusal([...lines, ...closing].join("\n"));
  }
}
