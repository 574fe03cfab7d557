// POSIX extended regular expressions. The runtime's engine backtracks and cannot be interrupted, so a pattern such as
// (a*)*b could hang it. This one follows all paths at once, in time proportional to pattern times text.
import { MAX_NESTING, MAX_PATTERN_STATES } from "./limits.ts";

type Pattern =
  | { readonly kind: "set"; readonly set: RegExp }
  | { readonly kind: "anchor"; readonly atEnd: boolean }
  | { readonly kind: "sequence" | "either"; readonly parts: Pattern[] }
  | { readonly kind: "repeat"; readonly part: Pattern; readonly least: number; readonly most: number };

/** With a `set` it takes one character. Otherwise it leads to all of `next` at once, if its anchor holds. */
interface State {
  readonly set?: RegExp;
  readonly atEnd?: boolean;
  readonly next: State[];
  visited?: number;
}

const CLASSES = new Map(Object.entries({
  alpha: "a-zA-Z",
  digit: "0-9",
  alnum: "a-zA-Z0-9",
  upper: "A-Z",
  lower: "a-z",
  xdigit: "0-9a-fA-F",
  space: "\\s",
  blank: " \\t",
  punct: "!-\\/:-@\\[-`\\{-~",
  print: " -~",
  graph: "!-~",
  cntrl: "\\x00-\\x1f\\x7f",
}));
const REPEAT = /[*+?]|\{(\d+)(,(\d*))?\}/y;
const BRACKET_ITEM = /\[:(\w+):\]|([^])(?:-([^\]]))?/uy;
/** What compiling one character of a pattern costs, in evaluation steps. */
const COMPILE_STEPS = 20;

class BadPattern extends Error {}

const exactly = (character: string): string => `\\u{${character.codePointAt(0)!.toString(16)}}`;

class PatternParser {
  private at = 0;

  constructor(private readonly text: string, private readonly flags: string) {}

  either(depth: number): Pattern {
    if (depth > MAX_NESTING) throw new BadPattern();
    const branches: Pattern[][] = [[]];
    while (this.at < this.text.length && (depth === 0 || this.text[this.at] !== ")")) {
      if (this.accept("|")) branches.push([]);
      else branches.at(-1)!.push(this.repeats(this.atom(depth)));
    }
    return { kind: "either", parts: branches.map((parts) => ({ kind: "sequence", parts })) };
  }

  private repeats(atom: Pattern): Pattern {
    let part = atom;
    for (let repeat, count = 0; (repeat = this.take(REPEAT)); count++) {
      const [sign, from, comma, to] = repeat;
      const least = from ? Number(from) : Number(sign === "+");
      const most = from ? (comma ? Number(to || Infinity) : least) : sign === "?" ? 1 : Infinity;
      if (most < least || count > 2) throw new BadPattern();
      part = { kind: "repeat", part, least, most };
    }
    return part;
  }

  private atom(depth: number): Pattern {
    const character = this.character();
    if (character === "(") {
      const group = this.either(depth + 1);
      if (!this.accept(")")) throw new BadPattern();
      return group;
    }
    if ("*+?)".includes(character)) throw new BadPattern();
    if (character === "^" || character === "$") return { kind: "anchor", atEnd: character === "$" };
    if (character === ".") return this.set("^");
    if (character === "[") return this.bracket();
    if (character !== "\\") return this.set(exactly(character));
    const escaped = this.character();
    return this.set("dDwWsS".includes(escaped) ? `\\${escaped}` : exactly(escaped));
  }

  private bracket(): Pattern {
    let members = this.accept("^") ? "^" : "";
    do {
      const [, name, from, to = from] = this.take(BRACKET_ITEM) ?? [];
      if (name ? !CLASSES.has(name) : !from || from.codePointAt(0)! > to!.codePointAt(0)!) throw new BadPattern();
      members += name ? CLASSES.get(name) : `${exactly(from!)}-${exactly(to!)}`;
    } while (!this.accept("]"));
    return this.set(members);
  }

  private set(members: string): Pattern {
    return { kind: "set", set: new RegExp(`[${members}]`, this.flags) };
  }

  private character(): string {
    if (this.at >= this.text.length) throw new BadPattern();
    const character = String.fromCodePoint(this.text.codePointAt(this.at)!);
    this.at += character.length;
    return character;
  }

  private accept(character: string): boolean {
    if (this.text[this.at] !== character) return false;
    this.at++;
    return true;
  }

  private take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.at;
    const match = token.exec(this.text);
    this.at += match?.[0].length ?? 0;
    return match;
  }
}

/** The state that matches `pattern` and then goes on to `next`. */
function build(pattern: Pattern, next: State, size: { states: number }): State {
  if (++size.states > MAX_PATTERN_STATES) throw new BadPattern();
  switch (pattern.kind) {
    case "set":
      return { set: pattern.set, next: [next] };
    case "anchor":
      return { atEnd: pattern.atEnd, next: [next] };
    case "either":
      return { next: pattern.parts.map((part) => build(part, next, size)) };
    case "sequence":
      return pattern.parts.reduceRight((rest, part) => build(part, rest, size), next);
  }
  const { part, least, most } = pattern;
  let state: State = { next: [next] };
  if (most === Infinity) state.next.push(build(part, state, size));
  else for (let count = least; count < most; count++) state = { next: [next, build(part, state, size)] };
  for (let count = 0; count < least; count++) state = build(part, state, size);
  return state;
}

/** A test for whether the pattern matches anywhere in a text, or undefined if the pattern is bad or too large. */
export function compilePattern(
  pattern: string,
  ignoreCase: boolean,
  spend: (steps: number) => void,
): ((text: string) => boolean) | undefined {
  if (pattern.length > MAX_PATTERN_STATES) return undefined;
  const matched: State = { next: [] };
  const size = { states: 0 };
  let start: State;
  try {
    start = build(new PatternParser(pattern, ignoreCase ? "iu" : "u").either(0), matched, size);
  } catch (error) {
    if (error instanceof BadPattern) return undefined;
    throw error;
  } finally {
    spend(size.states + pattern.length * COMPILE_STEPS);
  }
  let visit = 0;
  return (text) => {
    const characters = [...text];
    let states: State[] = [];
    for (let at = 0; at <= characters.length; at++) {
      const pending = [...states, start];
      states = [];
      visit++;
      for (let state; (state = pending.pop());) {
        if (state === matched) return true;
        if (state.visited === visit) continue;
        state.visited = visit;
        spend(1);
        if (state.set) {
          if (at < characters.length && state.set.test(characters[at]!)) states.push(state.next[0]!);
        } else if (state.atEnd === undefined || at === (state.atEnd ? characters.length : 0)) {
          pending.push(...state.next);
        }
      }
    }
    return false;
  };
}
