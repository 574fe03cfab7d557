// ClassAd values as plain JSON data.
import { parseExpression } from "./parser.ts";
import { printScalar } from "./printer.ts";
import { SourceText } from "./source.ts";
import { type Attribute, ERROR, type Expression, literal, type RecordExpression } from "./syntax.ts";

/** A whole number is an integer and null is undefined. `{ $expression: "…" }` is ClassAd text. */
export type Data = null | undefined | boolean | number | string | readonly Data[] | Attributes;
export type Attributes = { readonly [name: string]: Data };

const NOWHERE = { source: new SourceText("attribute", ""), at: 0 };

/** Checks ClassAd text, and wraps it for use as data. `origin` stands for the file name in a refusal. */
export function expressionData(text: string, origin: string): Data {
  parseExpression(new SourceText(origin, text));
  return { $expression: text };
}

function fromData(data: Data): Expression {
  if (typeof data === "number" && Number.isSafeInteger(data)) return literal(NOWHERE, BigInt(data));
  if (typeof data !== "object" || data === null) return literal(NOWHERE, data ?? undefined);
  if (Array.isArray(data)) return { kind: "list", ...NOWHERE, items: data.map(fromData) };
  const text = (data as Attributes).$expression;
  return typeof text === "string" ? parseExpression(new SourceText("attribute", text)) : recordOf(data as Attributes);
}

export function recordOf(data: Attributes): RecordExpression {
  const attributes = new Map<string, Attribute>();
  for (const [name, value] of Object.entries(data)) {
    if (value === undefined) continue;
    attributes.set(name.toLowerCase(), { source: NOWHERE.source, at: 0, name, expression: fromData(value) });
  }
  return { kind: "record", ...NOWHERE, attributes };
}

/** JSON text for an expanded value. Integers stay exact, reals keep a point, and undefined and error are null. */
export function toJson(expanded: Expression): string {
  if (expanded.kind === "list") return `[${expanded.items.map(toJson).join(", ")}]`;
  if (expanded.kind === "record") {
    const entry = ({ name, expression }: Attribute): string => `${JSON.stringify(name)}: ${toJson(expression)}`;
    return `{${[...expanded.attributes.values()].map(entry).join(", ")}}`;
  }
  const value = expanded.kind === "literal" ? expanded.value : ERROR;
  if (value === undefined || value === ERROR || Number.isNaN(value)) return "null";
  // JSON has no infinity, but readers take a number this large for it.
  if (value === Infinity || value === -Infinity) return value > 0 ? "1e999" : "-1e999";
  return typeof value === "string" ? JSON.stringify(value) : printScalar(value);
}
