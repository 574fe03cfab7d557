// Values. Lists and records hold expressions, which are evaluated only when used.
import type { Attribute, Expression, RecordExpression } from "./syntax.ts";

export const ERROR = Symbol("error");

/** An integer is a bigint and a real is a number. */
export type Scalar = undefined | typeof ERROR | boolean | bigint | number | string;
export type Value = Scalar | List | Scope;

export class List {
  constructor(readonly items: readonly Expression[], readonly scope: Scope) {}
}

/** An expression and the record in which it is evaluated. */
export interface Binding {
  readonly expression: Expression;
  readonly scope: Scope;
}

/** A record and the chain of records that enclose it, in which names are looked up. */
export class Scope {
  /** `inherited` supplies attributes that count as written in this record. */
  constructor(
    readonly record: RecordExpression,
    readonly parent?: Scope,
    private readonly inherited?: (key: string) => Attribute | undefined,
  ) {}

  get(key: string): Attribute | undefined {
    return this.record.attributes.get(key) ?? this.inherited?.(key);
  }

  own(key: string): Binding | undefined {
    const attribute = this.get(key);
    return attribute && { expression: attribute.expression, scope: this };
  }

  /** Looks here and then in each enclosing record. */
  find(key: string): Binding | undefined {
    return this.own(key) ?? this.parent?.find(key);
  }

  get root(): Scope {
    return this.parent?.root ?? this;
  }
}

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
