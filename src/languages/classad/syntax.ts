// The syntax tree and the values, which hold each other: a literal holds a value, and lists and records hold
// expressions that are evaluated only when used. A `key` is a name in lower case.
import type { SourcePlace } from "./source.ts";

export type Expression =
  | Literal
  | Name
  | ListExpression
  | RecordExpression
  | OperatorChain
  | SourcePlace & { readonly kind: "prefix"; readonly name: string; readonly prefix: Prefix }
  | SourcePlace & { readonly kind: "select"; readonly base: Expression; readonly name: string; readonly key: string }
  | SourcePlace & { readonly kind: "index"; readonly base: Expression; readonly index: Expression }
  | SourcePlace & { readonly kind: "call"; readonly name: string; readonly key: string; readonly items: Expression[] }
  | SourcePlace & { readonly kind: "unary"; readonly operator: string; readonly operand: Expression }
  | SourcePlace & {
    readonly kind: "choice";
    readonly test: Expression;
    readonly yes: Expression;
    readonly no: Expression;
  };

export type Literal = SourcePlace & { readonly kind: "literal"; readonly value: Value };
export type Name = SourcePlace & { readonly kind: "name"; readonly name: string; readonly key: string };
export type ListExpression = SourcePlace & { readonly kind: "list"; readonly items: Expression[] };
export type RecordExpression = SourcePlace & { readonly kind: "record"; readonly attributes: Map<string, Attribute> };

/** Operators of one precedence, with `operators[i]` after `items[i]`. Being flat, a long one needs no deep stack. */
export type OperatorChain = SourcePlace & {
  readonly kind: "chain";
  readonly operators: string[];
  readonly items: Expression[];
};

export interface Attribute extends SourcePlace {
  readonly name: string;
  readonly expression: Expression;
}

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

export type Prefix = "other" | "self" | "parent" | "root";

export const PREFIXES: ReadonlyMap<string, Prefix> = new Map([
  ["other", "other"],
  ["target", "other"],
  ["self", "self"],
  ["my", "self"],
  ["parent", "parent"],
  ["root", "root"],
]);

/** Binary operators; a higher number binds tighter. */
export const PRECEDENCE: ReadonlyMap<string, number> = new Map(
  ["||", "&&", "|", "^", "&", "== != is isnt =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %"]
    .flatMap((level, index) => level.split(" ").map((operator) => [operator, index + 1] as const)),
);

export function literal(place: SourcePlace, value: Value): Literal {
  return { kind: "literal", source: place.source, at: place.at, value };
}

export function childrenOf(expression: Expression): Expression[] {
  switch (expression.kind) {
    case "list":
    case "call":
    case "chain":
      return expression.items;
    case "record":
      return [...expression.attributes.values()].map((attribute) => attribute.expression);
    case "select":
      return [expression.base];
    case "index":
      return [expression.base, expression.index];
    case "unary":
      return [expression.operand];
    case "choice":
      return [expression.test, expression.yes, expression.no];
    default:
      return [];
  }
}

/** The text of an unquoted word that parses as a reference, such as `run.log`. References from `root` do not count. */
export function bareWord(expression: Expression): string | undefined {
  if (expression.kind === "name") return expression.name;
  if (expression.kind === "prefix") return expression.prefix === "root" ? undefined : expression.name;
  if (expression.kind !== "select") return undefined;
  const base = bareWord(expression.base);
  return base === undefined ? undefined : `${base}.${expression.name}`;
}
