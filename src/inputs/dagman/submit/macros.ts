// Expands `$(name)`, `$(name:default)` and the `$` functions. A macro is expanded when it is used, not when it is set.
import { resolve } from "node:path";
import process from "node:process";
import { quoted } from "../../problems.ts";
import { type FileLine, refuse } from "../sources.ts";
import { macroFunction } from "./functions.ts";

const DEEPEST_MACRO = 100;
const LONGEST_VALUE = 4 << 20;
/** Macros that each use the next one twice would take for ever, even if all were empty. */
const MOST_EXPANSIONS = 200_000;
const REFERENCE = /^([\w.]*)(?::(.*))?$/s;

export interface MacroSource {
  /** The text of a macro, by its name in lower case. */
  lookUp(key: string): string | undefined;
  readonly folder: string;
  /** What `$ENV` sees besides the process's own variables. */
  readonly variables: Readonly<Record<string, string>>;
}

/** Plain text, or `$name(body)`. For `$(key:fallback)` the name is empty. */
type MacroPiece = string | { name: string; body: string; key?: string; fallback?: string };

function closingParenthesis(text: string, start: number): number {
  for (let at = start, depth = 1; at < text.length; at++) {
    if (text[at] === "(") depth++;
    else if (text[at] === ")" && --depth === 0) return at;
  }
  return -1;
}

function split(text: string): MacroPiece[] {
  const pieces: MacroPiece[] = [], opener = /\$(\$|\w*)\(/g;
  let taken = 0;
  for (let found; (found = opener.exec(text));) {
    const name = found[1]!, end = closingParenthesis(text, opener.lastIndex);
    if (end < 0) break;
    if (!/^(|\$|ENV)$/.test(name) && !macroFunction(name)) continue;
    const body = text.slice(opener.lastIndex, end), reference = name === "" ? REFERENCE.exec(body) : null;
    pieces.push(text.slice(taken, found.index), {
      name,
      body,
      key: reference?.[1]?.toLowerCase(),
      fallback: reference?.[2],
    });
    opener.lastIndex = taken = end + 1;
  }
  return [...pieces, text.slice(taken)];
}

/** A few texts of a submit file are expanded for every node. Those of VARS are many, so the cache is bounded. */
const splitTexts = new Map<string, MacroPiece[]>();
const MOST_SPLIT_TEXTS = 1000;

function piecesOf(text: string): MacroPiece[] {
  let pieces = splitTexts.get(text);
  if (pieces) return pieces;
  if (splitTexts.size === MOST_SPLIT_TEXTS) splitTexts.clear();
  splitTexts.set(text, pieces = split(text));
  return pieces;
}

class MacroExpander {
  private depth = 0;
  private count = 0;

  constructor(private readonly source: MacroSource, private readonly place: FileLine) {}

  expand(text: string): string {
    if (!text.includes("$")) return text;
    if (++this.depth > DEEPEST_MACRO) {
      refuse(this.place, `${quoted(text)} uses itself, or macros nested deeper than ${DEEPEST_MACRO}, the limit`);
    }
    let result = "";
    for (const piece of piecesOf(text)) {
      result += typeof piece === "string" ? piece : this.replace(piece);
      if (result.length > LONGEST_VALUE || ++this.count > MOST_EXPANSIONS) {
        refuse(this.place, `the macros here expand to more than ${LONGEST_VALUE >> 20} MiB or too often, the limit`);
      }
    }
    this.depth--;
    return result;
  }

  private valueOf(key: string): string | undefined {
    const text = key === "dollar" ? "$" : this.source.lookUp(key);
    return text === undefined ? undefined : this.expand(text);
  }

  private replace({ name, body, key, fallback = "" }: Exclude<MacroPiece, string>): string {
    if (key !== undefined) return this.valueOf(key) || this.expand(fallback);
    const { place, source } = this, text = this.expand(body);
    if (name === "") return text !== body && REFERENCE.test(text) ? this.expand(`$(${text})`) : `$(${text})`;
    if (name === "$") {
      if (text.toUpperCase() === "DOLLARDOLLAR") return "$$";
      refuse(place, `${quoted(`$$(${text})`)} needs a matched machine, and is not supported`);
    }
    if (name === "ENV") {
      const [variable = "", ...otherwise] = text.split(":");
      return source.variables[variable] ?? process.env[variable] ?? otherwise.join(":");
    }
    return macroFunction(name)!({
      items: text.split(",").map((item) => item.trim()),
      place,
      valueOf: (item) => this.valueOf(item.toLowerCase()),
      absolute: (path) => resolve(source.folder, path),
    });
  }
}

export function expand(text: string, source: MacroSource, place: FileLine): string {
  return text.includes("$") ? new MacroExpander(source, place).expand(text) : text;
}

/** In `a = $(a) more`, the macro stands for its earlier text. `earlier` is called only if it is needed. */
export function withEarlierValue(
  key: string,
  text: string,
  earlier: () => string | undefined,
  place: FileLine,
): string {
  if (!text.includes("$(")) return text;
  const result = piecesOf(text).map((piece) => {
    if (typeof piece === "string") return piece;
    return piece.key === key ? earlier() || (piece.fallback ?? "") : `$${piece.name}(${piece.body})`;
  }).join("");
  return result.length > LONGEST_VALUE ? refuse(place, `${key} is longer than 4 MiB, the limit`) : result;
}
