// A text, and messages that point into it.
import { Refusal } from "../../base/errors.ts";

export class SourceText {
  /** Without a byte order mark, and with one kind of line break. */
  readonly text: string;
  private lineStarts?: number[];

  constructor(readonly name: string, text: string) {
    this.text = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  }

  /** `name:line:column`, both counted from 1. */
  position(offset: number): string {
    const starts = this.lineStarts ??= this.findLineStarts();
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (starts[middle]! <= offset) low = middle;
      else high = middle - 1;
    }
    return `${this.name}:${low + 1}:${offset - starts[low]! + 1}`;
  }

  private findLineStarts(): number[] {
    const starts = [0];
    for (let at = this.text.indexOf("\n"); at >= 0; at = this.text.indexOf("\n", at + 1)) starts.push(at + 1);
    return starts;
  }
}

export interface SourcePlace {
  readonly source: SourceText;
  readonly at: number;
}

/** Control characters are escaped, since messages quote the user's text. */
export function located(place: SourcePlace, message: string): string {
  const escaped = (character: string): string => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `${place.source.position(place.at)}: ${message}`.replace(/\p{Cc}/gu, escaped);
}

export function refuse(place: SourcePlace, message: string, hint?: string): never {
  throw new Refusal(located(place, hint ? `${message}; ${hint}` : message));
}

/** The user's text in quotes, cut short enough for a message. */
export function quoted(text: string): string {
  return `'${text.length > 200 ? `${text.slice(0, 200)}…` : text}'`;
}
