// The values that an attribute holds, and the types that they can be taken as.
import { formatCount, LARGEST_COUNT } from "../../base/units.ts";
import { scalarText } from "../classad/printer.ts";
import { quoted, refuse, type SourcePlace } from "../classad/source.ts";
import { type Attribute, ERROR, type Expression, Scope, type Value } from "../classad/syntax.ts";
import { isNumber, numberIn, typeName } from "../classad/value.ts";

/** One value of an attribute, after references are followed and lists are flattened. */
export interface Leaf {
  readonly value: Value;
  readonly place: Expression;
  readonly scope: Scope;
  /** How many lists enclosed it. */
  readonly nesting: number;
  readonly attribute: Attribute;
}

export function wrongType({ value, place, attribute }: Leaf, wanted: string): never {
  const type = typeName(value);
  const failed = value === undefined || value === ERROR;
  const found = failed ? type : value instanceof Scope ? "a record" : `the ${type} ${quoted(scalarText(value))}`;
  const quotable = wanted === "a string" && !(value instanceof Scope);
  const hint = failed
    ? "check the names in it, and put text such as a path in double quotes"
    : "put it in double quotes";
  return refuse(place, `${attribute.name} must be ${wanted}, but this is ${found}`, quotable ? hint : undefined);
}

export function textOf(leaf: Leaf): string {
  return typeof leaf.value === "string" ? leaf.value : wrongType(leaf, "a string");
}

/** A string or a number, as text. */
export function labelOf(leaf: Leaf): string {
  if (leaf.nesting > 1) refuse(leaf.place, `${leaf.attribute.name} cannot hold a list within its list`);
  return typeof leaf.value === "string" || isNumber(leaf.value)
    ? scalarText(leaf.value)
    : wrongType(leaf, "a string or a number");
}

export function numberOf(leaf: Leaf): bigint | number {
  const number = typeof leaf.value === "string" ? numberIn(leaf.value) : leaf.value;
  return isNumber(number) && Number.isFinite(Number(number)) ? number : wrongType(leaf, "a number");
}

export function integerOf(leaf: Leaf, least: number, most = LARGEST_COUNT): number {
  const number = Number(numberOf(leaf));
  if (!Number.isInteger(number)) wrongType(leaf, "a whole number");
  if (number < least) {
    refuse(leaf.place, `${leaf.attribute.name} must be at least ${formatCount(least)}, not ${number}`);
  }
  if (number > most) refuse(leaf.place, `${leaf.attribute.name} must be at most ${formatCount(most)}, not ${number}`);
  return number;
}

export function recordIn(leaf: Leaf): Scope {
  return leaf.value instanceof Scope ? leaf.value : wrongType(leaf, "a record in [ ]");
}

/** Whether the leaves are a lone count rather than a list of labels. */
export function isCount([first]: Leaf[]): boolean {
  return first?.nesting === 0 && isNumber(typeof first.value === "string" ? numberIn(first.value) : first.value);
}

export function outOfRange(place: SourcePlace, index: Value, length: number): never {
  const hint = length === 0 ? "the list is empty" : `the entries count from 0 to ${length - 1}`;
  return refuse(place, `index ${scalarText(index)} is out of range`, hint);
}
