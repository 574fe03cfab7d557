// Text with {name} in it. Placeholders inside a value are not expanded.
import { basename, dirname, parse } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { quoted } from "../problems.ts";

/** `{{word}}`, or `{word}` with the dollar sign that makes it a shell's variable. */
const BRACES = /\{\{([^{}]+)\}\}|(\$?)\{([^{}]+)\}/g;
const LIKE_A_NAME = /^[\p{L}_][\p{L}\d_-]*(:\w+)?$/u;
/** As in GNU parallel. A column with this name wins. */
const TASK_NUMBER = "#";
const PATH_PARTS = new Map<string, (path: string) => string>([
  ["dir", dirname],
  ["base", basename],
  ["stem", (path) => parse(path).name],
]);

interface Field {
  readonly index: number;
  readonly part?: (path: string) => string;
}

/** Letter case matters only where it tells two names apart. */
function indexOfName(word: string, names: readonly string[]): number {
  const alike = names.filter((name) => name.toLowerCase() === word.toLowerCase());
  return names.indexOf(alike.length === 1 ? alike[0]! : word);
}

function fieldFor(word: string, names: readonly string[]): Field | undefined {
  const whole = indexOfName(word, names);
  if (whole >= 0) return { index: whole };
  if (word === TASK_NUMBER) return { index: names.length };
  const colon = word.lastIndexOf(":");
  const [index, part] = [indexOfName(word.slice(0, colon), names), PATH_PARTS.get(word.slice(colon + 1))];
  return colon > 0 && index >= 0 && part ? { index, part } : undefined;
}

/** The names that placeholders in this text may stand for. */
export function placeholderNames(text: string): string[] {
  const words = Array.from(text.matchAll(BRACES), (match) => match[3]).filter((word) => word !== undefined);
  return words.flatMap((word) => [word, word.replace(/:\w+$/, "")]);
}

export class Template {
  private readonly pieces: (string | Field)[] = [];

  constructor(text: string, names: readonly string[]) {
    let end = 0;
    for (const match of text.matchAll(BRACES)) {
      const [whole, doubled, dollar, word = doubled!] = match;
      const field = fieldFor(word, names);
      // `${HOME}` stays the shell's even beside a column named home.
      if (dollar ? !names.includes(word) : !field && !LIKE_A_NAME.test(word)) continue;
      if (!field && !doubled) {
        const known = names.map(quoted).join(", ");
        throw new Refusal(
          `nothing gives a value to ${whole}; the names are ${known}. Write {${whole}} for the text itself`,
        );
      }
      this.pieces.push(text.slice(end, match.index) + (dollar ?? ""), doubled ? `{${word}}` : field!);
      end = match.index + whole.length;
    }
    this.pieces.push(text.slice(end));
  }

  /** The indexes of the names that it uses. */
  get used(): number[] {
    return this.pieces.flatMap((piece) => typeof piece === "string" ? [] : piece.index);
  }

  /** `values` has one for each name, and then the task's number. */
  fill(values: readonly string[]): string {
    let text = "";
    for (const piece of this.pieces) {
      text += typeof piece === "string" ? piece : piece.part?.(values[piece.index]!) ?? values[piece.index]!;
    }
    return text;
  }
}
