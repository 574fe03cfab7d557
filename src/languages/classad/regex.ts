// POSIX extended regular expressions, matched by re2js in linear time. The runtime's own engine backtracks and cannot be
// interrupted, so a pattern such as (a*)*b could hang it.
//
// RE2 gives some POSIX patterns another meaning: `[\d]`, `\b` and `a+?` for example. So each is first rewritten in a
// small part of RE2's syntax, with every literal character as a code.
import { MAX_NESTING, MAX_PATTERN_STATES } from "./limits.ts";
import loadRe2 from "./re2.cts";

/** An atom with its repeats, an anchor or a `|`, in RE2's syntax. `size` counts towards MAX_PATTERN_STATES. */
interface PatternPiece {
  readonly text: string;
  readonly size: number;
}

const TOKEN = /(?<repeat>[*+?]|\{\d+(?:,\d*)?\})|\[(?<negated>\^?)|\\(?<escaped>[^])|[^]/uy;
const BRACKET_ITEM = /\[:(\w+):\]|([^])(?:-([^\]]))?/uy;
const CLASS_NAME = /^(alpha|digit|alnum|upper|lower|xdigit|blank|punct|print|graph|cntrl)$/;
/** RE2's own \s has only ASCII, and lacks the vertical tab. */
const SPACES = String.raw`\t-\r\p{Z}\x{feff}`;
const ESCAPES: Record<string, string> = { d: "\\d", D: "\\D", w: "\\w", W: "\\W", s: `[${SPACES}]`, S: `[^${SPACES}]` };
/** A long bracket is one state, but each repeat of it is a copy of its text. */
const MAX_REWRITTEN_LENGTH = 50 * MAX_PATTERN_STATES;
/** What compiling one state costs, in evaluation steps. */
const COMPILE_STEPS = 20;
/** Matching one character against this many states costs one evaluation step. Few are live at a time in real patterns. */
const STATES_PER_STEP = 32;

class BadPattern extends Error {}

const exactly = (character: string): string => `\\x{${character.codePointAt(0)!.toString(16)}}`;

function checkSize(size: number, length: number): void {
  if (size > MAX_PATTERN_STATES || length > MAX_REWRITTEN_LENGTH) throw new BadPattern();
}

/** Counts are written out, because RE2 refuses those above 1,000. */
function repeated({ text, size }: PatternPiece, repeat: string): PatternPiece {
  if (repeat.length === 1) return { text: `(?:${text})${repeat}`, size: size + 1 };
  const [from, to = from] = repeat.slice(1, -1).split(",");
  const least = Number(from), optional = to === "" ? 1 : Number(to) - least, copies = least + optional;
  if (!(optional >= 0)) throw new BadPattern();
  checkSize(size * copies, text.length * copies);
  return { text: text.repeat(least) + `(?:${text})${to === "" ? "*" : "?"}`.repeat(optional), size: size * copies + 1 };
}

function rewrite(pattern: string): PatternPiece {
  let at = 0;
  const take = (token: RegExp): RegExpExecArray => {
    token.lastIndex = at;
    const match = token.exec(pattern);
    if (!match) throw new BadPattern();
    at = token.lastIndex;
    return match;
  };
  const bracket = (negated: string): string => {
    let members = "";
    do {
      const [, name, from, to = from] = take(BRACKET_ITEM);
      if (name && name !== "space" && !CLASS_NAME.test(name)) throw new BadPattern();
      members += name === "space" ? SPACES : name ? `[:${name}:]` : `${exactly(from!)}-${exactly(to!)}`;
    } while (pattern[at] !== "]");
    at++;
    return `[${negated}${members}]`;
  };
  const group = (depth: number): PatternPiece => {
    if (depth > MAX_NESTING) throw new BadPattern();
    const pieces: PatternPiece[] = [];
    let size = 1, length = 0;
    const push = (piece: PatternPiece, replaced?: PatternPiece): void => {
      pieces.push(piece);
      size += piece.size - (replaced?.size ?? 0);
      length += piece.text.length - (replaced?.text.length ?? 0);
      checkSize(size, length);
    };
    while (depth > 0 || at < pattern.length) {
      const { 0: token, groups: { repeat, negated, escaped } = {} } = take(TOKEN);
      if (token === ")" && depth > 0) break;
      const operand = repeat && pieces.at(-1)?.text !== "|" ? pieces.pop() : undefined;
      if (operand) push(repeated(operand, repeat!), operand);
      else if (token === "(") push(group(depth + 1));
      else if ("*+?)\\".includes(token)) throw new BadPattern();
      else if (negated !== undefined) push({ text: bracket(negated), size: 1 });
      else if (escaped) push({ text: ESCAPES[escaped] ?? exactly(escaped), size: 1 });
      else if ("^$.|".includes(token)) push({ text: token, size: 1 });
      // A count with nothing before it is plain text.
      else for (const character of token) push({ text: exactly(character), size: 1 });
    }
    return { text: `(?:${pieces.map(({ text }) => text).join("")})`, size };
  };
  return group(0);
}

/** A test for whether the pattern matches anywhere in a text, or undefined if the pattern is bad or too large. */
export function compilePattern(
  pattern: string,
  ignoreCase: boolean,
  spend: (steps: number) => void,
): ((text: string) => boolean) | undefined {
  if (pattern.length > MAX_PATTERN_STATES) return undefined;
  const { RE2JS, RE2JSException } = loadRe2();
  try {
    spend(pattern.length * COMPILE_STEPS);
    const { text, size } = rewrite(pattern);
    spend(size * COMPILE_STEPS);
    const compiled = RE2JS.compile(text, RE2JS.DOTALL | (ignoreCase ? RE2JS.CASE_INSENSITIVE : 0));
    return (subject) => {
      spend(subject.length * Math.ceil(size / STATES_PER_STEP));
      return compiled.test(subject);
    };
  } catch (error) {
    if (error instanceof BadPattern || error instanceof RE2JSException) return undefined;
    throw error;
  }
}
