// Expressions as ClassAd text that reads back the same.
import { isReserved } from "./parser.ts";
import { ERROR, type Expression, PRECEDENCE, type Value } from "./syntax.ts";

const ESCAPES: Record<string, string> = { "\n": "n", "\t": "t", "\r": "r", "\b": "b", "\f": "f", "\\": "\\" };
const CHOICE = 0;
const UNARY = 20;
const POSTFIX = 21;

function inQuotes(text: string, quote: string): string {
  const escaped = text.replace(/[\p{Cc}\uFFFD\\"']/gu, (character) => {
    if (character === '"' || character === "'") return character === quote ? `\\${quote}` : character;
    if (ESCAPES[character]) return `\\${ESCAPES[character]}`;
    return [...new TextEncoder().encode(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  });
  return quote + escaped + quote;
}

/** The shortest form that reads back as the same real. */
function realText(real: number): string {
  if (!Number.isFinite(real)) return Number.isNaN(real) ? "NaN" : real > 0 ? "INF" : "-INF";
  const text = Object.is(real, -0) ? "-0" : String(real);
  return /[.e]/.test(text) ? text : `${text}.0`;
}

/** What `string()` gives. */
export function scalarText(value: Value): string {
  return typeof value === "number" ? realText(value) : value === ERROR ? "error" : String(value);
}

export function printScalar(value: Value): string {
  if (typeof value === "string") return inQuotes(value, '"');
  return typeof value === "number" && !Number.isFinite(value) ? `real("${realText(value)}")` : scalarText(value);
}

export function printName(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) && !isReserved(name.toLowerCase()) ? name : inQuotes(name, "'");
}

function tightness(expression: Expression): number {
  if (expression.kind === "choice") return CHOICE;
  if (expression.kind === "chain") return PRECEDENCE.get(expression.operators[0]!)!;
  const isNumber = expression.kind === "literal" && ["number", "bigint"].includes(typeof expression.value);
  return expression.kind === "unary" || isNumber ? UNARY : POSTFIX;
}

/** `canonical` sorts attributes and folds their case, so that equal records print alike. */
export function printExpression(expression: Expression, canonical = false): string {
  const print = (part: Expression, least = CHOICE): string => {
    return tightness(part) < least ? `(${printExpression(part, canonical)})` : printExpression(part, canonical);
  };
  switch (expression.kind) {
    case "literal":
      return printScalar(expression.value);
    case "name":
      return expression.key === "other" || expression.key === "target" ? expression.name : printName(expression.name);
    case "prefix":
      return expression.name;
    case "list":
      return `{${expression.items.map((item) => print(item)).join(", ")}}`;
    case "record": {
      const entries = [...expression.attributes].map(([key, { name, expression }]) => {
        return `${printName(canonical ? key : name)} = ${print(expression)}`;
      });
      return `[${(canonical ? entries.sort() : entries).join("; ")}]`;
    }
    case "select": {
      // A keyword before a dot would be read as a name.
      const base = print(expression.base, expression.base.kind === "literal" ? Infinity : POSTFIX);
      return `${base}.${printName(expression.name)}`;
    }
    case "index":
      return `${print(expression.base, POSTFIX)}[${print(expression.index)}]`;
    case "call":
      return `${expression.name}(${expression.items.map((item) => print(item)).join(", ")})`;
    case "unary":
      return expression.operator + print(expression.operand, UNARY);
    case "choice":
      return `${print(expression.test, CHOICE + 1)} ? ${print(expression.yes)} : ${print(expression.no)}`;
    case "chain":
      return expression.items.map((item, index) => {
        return (index > 0 ? `${expression.operators[index - 1]} ` : "") + print(item, tightness(expression) + 1);
      }).join(" ");
  }
}
