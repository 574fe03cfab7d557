// Splits ClassAd text into tokens, one at a time.
import { Buffer } from "node:buffer";
import { formatCount } from "../../base/units.ts";
import { MAX_TOKENS } from "./limits.ts";
import { quoted, refuse, type SourceText } from "./source.ts";
import { wrapInteger } from "./value.ts";

export interface Token {
  readonly kind: "word" | "quotedName" | "string" | "number" | "symbol" | "end";
  /** For a string or a quoted name, the contents. */
  readonly text: string;
  readonly at: number;
  readonly number?: bigint | number;
}

const WORD = /[A-Za-z_]\w*/y;
const NUMBER = /(?:(0x[\da-f]+)|(\d+(?:\.\d*)?|\.\d+)(e[+-]?\d+)?)([kmgt]?)(\w*)/iy;
const SYMBOL = /=[?!]=|>>>|<<|>>|[<>=!]=|&&|\|\||[-+*/%<>=!~&|^?:.]/y;
const PUNCTUATION = "[]{}(),;";
const ESCAPE = /(?:\\(?:[0-3][0-7]{2}|[0-7]{1,2})){1,6000}|\\[^]/g;
const ESCAPED: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" };
const TYPOGRAPHIC = /[\u00A0\u00AB\u00B4\u00BB\u2000-\u201F\u202F\u2032\u2033\u2212]/;
const NOT_UTF8 = "save the file as UTF-8 text";
export const QUOTE_HINT = "put paths and other text in double quotes (DIRAC's internal form leaves them out)";

function unescaped(escape: string): string {
  if (!/[0-7]/.test(escape[1]!)) return ESCAPED[escape[1]!] ?? escape[1]!;
  // Octal escapes are bytes, and several may make one character.
  return Buffer.from(escape.split("\\").slice(1).map((digits) => parseInt(digits, 8))).toString();
}

export class Lexer {
  private offset = 0;
  private count = 0;
  private readonly text: string;

  constructor(private readonly source: SourceText) {
    this.text = source.text;
  }

  next(): Token {
    this.skipBlanks();
    const at = this.offset;
    const first = this.text[at];
    if (first === undefined) return { kind: "end", text: "", at };
    if (++this.count > MAX_TOKENS) this.fail(at, `more than ${formatCount(MAX_TOKENS)} tokens`, "split the file");
    if (PUNCTUATION.includes(first)) {
      this.offset++;
      return { kind: "symbol", text: first, at };
    }
    if (first === '"' || first === "'") return this.quotedText(first);
    if (this.take(WORD)) return { kind: "word", text: this.text.slice(at, this.offset), at };
    NUMBER.lastIndex = at;
    const number = NUMBER.exec(this.text);
    if (number) {
      this.offset += number[0].length;
      return { kind: "number", text: number[0], at, number: this.numberOf(number, at) };
    }
    if (this.take(SYMBOL)) return { kind: "symbol", text: this.text.slice(at, this.offset), at };
    return this.strayCharacter(at);
  }

  private take(pattern: RegExp): boolean {
    pattern.lastIndex = this.offset;
    if (!pattern.test(this.text)) return false;
    this.offset = pattern.lastIndex;
    return true;
  }

  private skipBlanks(): void {
    for (const { text } = this;;) {
      const code = text.charCodeAt(this.offset);
      if (code === 32 || (code >= 9 && code <= 13)) this.offset++;
      else if (code !== 35 && code !== 47) return;
      else if (code === 35 || text[this.offset + 1] === "/") {
        const end = text.indexOf("\n", this.offset);
        this.offset = end < 0 ? text.length : end;
      } else if (text[this.offset + 1] === "*") {
        const end = text.indexOf("*/", this.offset + 2);
        if (end < 0) this.fail(this.offset, "this comment is never closed", "end it with */, or quote a glob");
        this.offset = end + 2;
      } else return;
    }
  }

  private quotedText(quote: string): Token {
    const at = this.offset;
    let end = at + 1;
    while (end < this.text.length && this.text[end] !== quote) end += this.text[end] === "\\" ? 2 : 1;
    const raw = this.text.slice(at + 1, end);
    if (end >= this.text.length) {
      const hint = TYPOGRAPHIC.test(raw) ? "a typographic quote does not close it; " : "";
      this.fail(at, "this quote is never closed", `${hint}end it with ${quote}`);
    }
    if (raw.includes("\uFFFD")) this.fail(at + 1 + raw.indexOf("\uFFFD"), "this character is not UTF-8", NOT_UTF8);
    const text = raw.includes("\\") ? raw.replace(ESCAPE, unescaped) : raw;
    if (text.includes("\0")) this.fail(at, "a string cannot hold a NUL character");
    this.offset = end + 1;
    return { kind: quote === '"' ? "string" : "quotedName", text, at };
  }

  private numberOf(
    [text, hex, digits = "", exponent = "", suffix, rest]: RegExpExecArray,
    at: number,
  ): bigint | number {
    if (rest) {
      this.fail(at, `${quoted(text)} is not a number`, "the suffixes are K, M, G and T; quote it if it is text");
    }
    const scale = suffix ? 1024 ** ("kmgt".indexOf(suffix.toLowerCase()) + 1) : 1;
    if (exponent || digits.includes(".")) return Number(digits + exponent) * scale;
    const octal = digits.length > 1 && digits[0] === "0";
    if (octal && /[89]/.test(digits)) {
      this.fail(at, `${quoted(text)} is not an octal number`, "drop the leading 0, or quote it if it is text");
    }
    const value = text.length > 64 ? undefined : BigInt(hex ?? (octal ? `0o${digits}` : digits));
    if (value === undefined || value > (hex || octal ? 2n ** 64n - 1n : 2n ** 63n)) {
      this.fail(at, `${quoted(text)} does not fit in 64 bits`, "write it as a real, or quote it if it is text");
    }
    return suffix ? Number(value) * scale : wrapInteger(value);
  }

  private strayCharacter(at: number): never {
    const character = String.fromCodePoint(this.text.codePointAt(at)!);
    const code = `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
    if (TYPOGRAPHIC.test(character)) {
      const hint = `retype quotes, dashes and spaces pasted from a document as plain ", - and space`;
      this.fail(at, `typographic character ${quoted(character)} (${code})`, hint);
    }
    if (character === "\uFFFD" || character === "\0") this.fail(at, "this is not UTF-8 text", NOT_UTF8);
    return this.fail(at, `unexpected character ${quoted(character)} (${code})`, QUOTE_HINT);
  }

  private fail(at: number, message: string, hint?: string): never {
    return refuse({ source: this.source, at }, message, hint);
  }
}
