// The operators that evaluate all their operands.
import { ERROR, type Value } from "./syntax.ts";
import { isNumber, truthOf, wrapInteger } from "./value.ts";

export type Numeric = bigint | number;

const COMPARISONS: Record<string, <T>(a: T, b: T) => boolean> = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
};

const BITWISE: Record<string, (a: bigint, b: bigint) => bigint> = {
  "&": (a, b) => a & b,
  "^": (a, b) => a ^ b,
  "|": (a, b) => a | b,
  "<<": (a, b) => a << (b & 63n),
  ">>": (a, b) => a >> (b & 63n),
  ">>>": (a, b) => BigInt.asUintN(64, a) >> (b & 63n),
};

const ON_INTEGERS: Record<string, (a: bigint, b: bigint) => bigint> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
};

const ON_REALS: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
};

export function numeric(value: Value): Numeric | undefined {
  if (typeof value === "boolean") return value ? 1n : 0n;
  return isNumber(value) ? value : undefined;
}

export function applyUnary(operator: string, value: Value): Value {
  if (value === undefined) return undefined;
  if (operator === "!") return truthOf(value) === ERROR ? ERROR : !truthOf(value);
  if (operator === "~") return typeof value === "bigint" ? ~value : ERROR;
  if (!isNumber(value)) return ERROR;
  if (operator === "+") return value;
  return typeof value === "bigint" ? wrapInteger(-value) : -value;
}

export function applyBinary(operator: string, left: Value, right: Value): Value {
  if (left === ERROR || right === ERROR) return ERROR;
  if (left === undefined || right === undefined) return undefined;
  const bitwise = BITWISE[operator];
  if (bitwise) return typeof left === "bigint" && typeof right === "bigint" ? wrapInteger(bitwise(left, right)) : ERROR;
  const compare = COMPARISONS[operator];
  if (compare && typeof left === "string" && typeof right === "string") {
    return compare(left.toLowerCase(), right.toLowerCase());
  }
  const [a, b] = [numeric(left), numeric(right)];
  if (a === undefined || b === undefined) return ERROR;
  if ((operator === "/" || operator === "%") && Number(b) === 0) return ERROR;
  if (typeof a === "bigint" && typeof b === "bigint") {
    return compare ? compare(a, b) : wrapInteger(ON_INTEGERS[operator]!(a, b));
  }
  return (compare ?? ON_REALS[operator])?.(Number(a), Number(b)) ?? ERROR;
}
