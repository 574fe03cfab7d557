// The kinds of values, and conversions between them.
import { ERROR, List, type Value } from "./syntax.ts";

export function typeName(value: Value): string {
  if (value === ERROR) return "error";
  if (typeof value === "bigint") return "integer";
  if (typeof value === "number") return "real";
  if (typeof value === "object") return value instanceof List ? "list" : "record";
  return typeof value;
}

export function isNumber(value: Value): value is bigint | number {
  return typeof value === "bigint" || typeof value === "number";
}

export function wrapInteger(value: bigint): bigint {
  return BigInt.asIntN(64, value);
}

/** Converts a value that is used as a condition, as in `&&` or `?:`. */
export function truthOf(value: Value): boolean | undefined | typeof ERROR {
  if (typeof value === "boolean" || value === undefined) return value;
  return isNumber(value) ? Number(value) !== 0 : ERROR;
}

/** The number that a text spells in decimal, if it does. */
export function numberIn(text: string): bigint | number | undefined {
  const trimmed = text.trim();
  if (/^[+-]?\d{1,19}$/.test(trimmed) && wrapInteger(BigInt(trimmed)) === BigInt(trimmed)) return BigInt(trimmed);
  return /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(trimmed) ? Number(trimmed) : undefined;
}
