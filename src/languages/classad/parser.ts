// ClassAd text to a syntax tree, by recursive descent with a bound on nesting.
import { Lexer, QUOTE_HINT, type Token } from "./lexer.ts";
import { MAX_NESTING } from "./limits.ts";
import { quoted, refuse, type SourceText } from "./source.ts";
import {
  type Attribute,
  ERROR,
  type Expression,
  PRECEDENCE,
  PREFIXES,
  type RecordExpression,
  type Scalar,
} from "./syntax.ts";

/** Callbacks during parsing, so that warnings need no second walk over a large file. */
export interface ParseListener {
  repeated?(attribute: Attribute): void;
  referenced?(key: string): void;
  called?(call: Expression & { kind: "call" }): void;
}

const KEYWORDS = new Map<string, Scalar>([["true", true], ["false", false], ["undefined", undefined], [
  "error",
  ERROR,
]]);
const TIGHTEST = Math.max(...PRECEDENCE.values());

export function isReserved(key: string): boolean {
  return KEYWORDS.has(key) || PREFIXES.has(key) || PRECEDENCE.has(key);
}

/** A whole file: one record, with or without its brackets. */
export function parseRecord(source: SourceText, listener: ParseListener = {}): RecordExpression {
  return new Parser(source, listener, MAX_NESTING).file();
}

export function parseExpression(source: SourceText, listener: ParseListener = {}, nesting = MAX_NESTING): Expression {
  return new Parser(source, listener, nesting).loneExpression();
}

class Parser {
  private readonly lexer: Lexer;
  private token: Token;
  private previous?: Token;
  private depth = 0;

  constructor(private readonly source: SourceText, private readonly listener: ParseListener, private nesting: number) {
    this.lexer = new Lexer(source);
    this.token = this.lexer.next();
  }

  file(): RecordExpression {
    const { at } = this.token;
    const record = this.entries(at, this.accept("["));
    this.accept(";");
    if (!this.atEnd()) this.unexpected("the end of the file", "a file holds one record");
    return record;
  }

  loneExpression(): Expression {
    const expression = this.expression();
    if (!this.atEnd()) this.unexpected("an operator or the end of the expression");
    return expression;
  }

  private entries(at: number, bracketed: boolean): RecordExpression {
    const attributes = new Map<string, Attribute>();
    for (;;) {
      while (this.accept(";"));
      if (bracketed ? this.accept("]") : this.atEnd()) break;
      if (this.atEnd()) this.fail(at, "this '[' is never closed", "end the record with ']'");
      const name = this.name("an attribute name");
      if (this.is(".")) {
        this.fail(name.at, "a dotted name cannot stand left of '='", "that is DIRAC's internal form, not JDL");
      }
      if (!this.accept("=")) this.unexpected(`'=' after ${quoted(name.text)}`);
      const attribute = { source: this.source, at: name.at, name: name.text, expression: this.expression() };
      const key = name.text.toLowerCase();
      if (attributes.has(key)) this.listener.repeated?.(attribute);
      attributes.set(key, attribute);
      if (this.atName()) this.unexpected("';'", "put ';' between entries, and text in double quotes");
      if (!this.is(";") && !this.is("]") && !this.atEnd()) this.unexpected("';'");
    }
    return { kind: "record", source: this.source, at, attributes };
  }

  private expression(): Expression {
    this.descend();
    let result = this.binary(1);
    if (this.accept("?")) {
      const yes = this.expression();
      this.expect(":");
      result = { kind: "choice", source: this.source, at: result.at, test: result, yes, no: this.expression() };
    }
    this.depth--;
    return result;
  }

  private precedence(): number {
    const { kind, text } = this.token;
    return (kind === "symbol" || kind === "word" ? PRECEDENCE.get(text.toLowerCase()) : 0) ?? 0;
  }

  private binary(least: number): Expression {
    let left = this.unary();
    for (let level = this.precedence(); level >= least; level = this.precedence()) {
      const items = [left];
      const operators: string[] = [];
      while (this.precedence() === level) {
        operators.push(this.advance().text.toLowerCase());
        items.push(level === TIGHTEST ? this.unary() : this.binary(level + 1));
      }
      left = { kind: "chain", source: this.source, at: left.at, operators, items };
    }
    return left;
  }

  private unary(): Expression {
    const { kind, text, at } = this.token;
    if (kind !== "symbol" || !"+-!~".includes(text)) return this.postfix();
    this.advance();
    this.descend();
    const operand = this.unary();
    this.depth--;
    return { kind: "unary", source: this.source, at, operator: text, operand };
  }

  private postfix(): Expression {
    const { source, depth } = this;
    let base = this.primary();
    for (const { at } = base;; this.descend()) {
      if (this.accept(".")) {
        const name = this.name("a name after '.'").text;
        base = { kind: "select", source, at, base, name, key: this.reference(name) };
      } else if (this.accept("[")) {
        const index = this.expression();
        if (index.kind === "literal" && typeof index.value === "string") this.reference(index.value);
        this.expect("]");
        base = { kind: "index", source, at, base, index };
      } else break;
    }
    this.depth = depth;
    return base;
  }

  private primary(): Expression {
    const { source } = this;
    const { kind, at } = this.token;
    if (this.atName()) return this.named(this.advance());
    if (kind === "number") return { kind: "literal", source, at, value: this.advance().number };
    if (kind === "string") {
      let value = "";
      while (this.token.kind === "string") value += this.advance().text;
      return { kind: "literal", source, at, value };
    }
    if (this.is(".")) return { kind: "prefix", source, at, name: "root", prefix: "root" };
    if (this.accept("[")) return this.entries(at, true);
    if (this.accept("{")) return { kind: "list", source, at, items: this.items("}") };
    if (!this.accept("(")) this.unexpected("a value");
    const inner = this.expression();
    this.expect(")");
    return inner;
  }

  private named({ kind, text: name, at }: Token): Expression {
    const { source } = this;
    const key = name.toLowerCase();
    if (kind === "word") {
      if (this.accept("(")) {
        const call = { kind: "call", source, at, name, key, items: this.items(")") } as const;
        this.listener.called?.(call);
        return call;
      }
      // `error.log` is a file name, not a selection from the value error.
      if (KEYWORDS.has(key) && !this.is(".")) return { kind: "literal", source, at, value: KEYWORDS.get(key) };
      const prefix = PREFIXES.get(key);
      if (prefix && (this.is(".") || this.is("["))) return { kind: "prefix", source, at, name, prefix };
    }
    return { kind: "name", source, at, name, key: this.reference(name) };
  }

  private items(closer: string): Expression[] {
    const items: Expression[] = [];
    while (!this.accept(closer)) {
      const item = this.expression();
      items.push(item);
      if (closer === "}" && this.is("=")) {
        this.fail(item.at, "a list cannot hold 'name = value' entries", "write a record with [ ] in place of { }");
      }
      if (!this.accept(",") && !this.is(closer)) this.unexpected(`',' or '${closer}'`);
    }
    return items;
  }

  private reference(name: string): string {
    const key = name.toLowerCase();
    this.listener.referenced?.(key);
    return key;
  }

  private descend(): void {
    if (++this.depth > this.nesting) this.fail(this.token.at, `nested more than ${this.nesting} levels deep`);
  }

  private atEnd(): boolean {
    return this.token.kind === "end";
  }

  private atName(): boolean {
    return this.token.kind === "word" || this.token.kind === "quotedName";
  }

  private name(wanted: string): Token {
    return this.atName() ? this.advance() : this.unexpected(wanted);
  }

  private is(symbol: string): boolean {
    return this.token.kind === "symbol" && this.token.text === symbol;
  }

  private accept(symbol: string): boolean {
    if (!this.is(symbol)) return false;
    this.advance();
    return true;
  }

  private expect(symbol: string): void {
    if (!this.accept(symbol)) this.unexpected(`'${symbol}'`);
  }

  private advance(): Token {
    this.previous = this.token;
    this.token = this.lexer.next();
    return this.previous;
  }

  private unexpected(wanted: string, hint?: string): never {
    const { kind, text, at } = this.token;
    const found = kind === "end" ? "the end of the text" : kind === "string" ? "a string" : quoted(text);
    return this.fail(at, `expected ${wanted} but found ${found}`, this.likelyCause() ?? hint);
  }

  private likelyCause(): string | undefined {
    const { previous, source } = this;
    if (previous?.kind === "string" && source.text.slice(previous.at, this.token.at).trimEnd().includes("\n")) {
      return `the string at ${source.position(previous.at)} spans lines, so its plain closing quote may be missing`;
    }
    if (this.is("%")) return "put %(name)s and %s inside double quotes (DIRAC's internal form leaves them out)";
    if (this.is("/") || this.is(":") || this.is("*") || this.token.kind === "number") return QUOTE_HINT;
    if (this.is("=")) return "compare with '==', and put ';' between entries";
    return undefined;
  }

  private fail(at: number, message: string, hint?: string): never {
    return refuse({ source: this.source, at }, message, hint);
  }
}
