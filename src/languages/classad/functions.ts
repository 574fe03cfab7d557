// The built-in functions.
import { Buffer } from "node:buffer";
import { applyBinary, type Numeric, numeric } from "./operators.ts";
import { scalarText } from "./printer.ts";
import { compilePattern } from "./regex.ts";
import { ERROR, type Expression, List, literal, Scope, type Value } from "./syntax.ts";
import { isNumber, numberIn, truthOf, typeName, wrapInteger } from "./value.ts";

/** What evaluation takes from outside the expression. */
export interface Surroundings {
  /** The site being matched. */
  readonly site?: Scope;
  time?(): number;
  random?(): number;
  /** Applied to every string as written. */
  rewrite?(text: string): string;
  /** Called whenever a name is looked up. */
  lookedUp?(): void;
}

/** What the functions need of the evaluator that calls them. */
export interface Evaluation {
  readonly surroundings: Surroundings;
  other: Scope | undefined;
  spend(steps: number): void;
  evaluate(expression: Expression, scope: Scope): Value;
  elements(list: List): Value[];
  choose(test: Expression, yes: Expression, no: Expression, scope: Scope): Value;
}

interface BuiltinCall {
  readonly evaluator: Evaluation;
  readonly items: Expression[];
  readonly scope: Scope;
}

type Builtin = (call: BuiltinCall) => Value;

function lazy(count: number, apply: Builtin): Builtin {
  return (call) => call.items.length === count ? apply(call) : ERROR;
}

function valuesOf({ evaluator, items, scope }: BuiltinCall): Value[] {
  return items.map((item) => evaluator.evaluate(item, scope));
}

/** Wraps a function so that it gives error if any argument is error, or else undefined if any is undefined. */
function strict(least: number, most: number, apply: (values: Value[], call: BuiltinCall) => Value): Builtin {
  return (call) => {
    if (call.items.length < least || call.items.length > most) return ERROR;
    const values = valuesOf(call);
    if (values.includes(ERROR)) return ERROR;
    return values.includes(undefined) ? undefined : apply(values, call);
  };
}

function ofOne(apply: (value: Value) => Value): Builtin {
  return strict(1, 1, ([value]) => apply(value));
}

function ofTexts(least: number, most: number, apply: (texts: string[]) => Value): Builtin {
  return strict(least, most, (values) => {
    return values.some((value) => typeof value === "object") ? ERROR : apply(values.map(scalarText));
  });
}

function isType(type: string): Builtin {
  return lazy(1, (call) => typeName(valuesOf(call)[0]) === type);
}

function member([first, second]: Value[], { evaluator }: BuiltinCall): Value {
  const [value, list]: Value[] = first instanceof List ? [second, first] : [first, second];
  if (!(list instanceof List) || typeof value === "object") return ERROR;
  if (typeof value === "string") evaluator.spend(list.items.length * (value.length >> 6));
  return evaluator.elements(list).some((element) => applyBinary("==", value, element) === true);
}

function identicalMember(call: BuiltinCall): Value {
  const [first, second] = valuesOf(call);
  const [value, list]: Value[] = first instanceof List ? [second, first] : [first, second];
  if (value === ERROR || typeof value === "object") return ERROR;
  if (list === undefined) return undefined;
  return list instanceof List ? call.evaluator.elements(list).includes(value) : ERROR;
}

function matchesAny(pattern: Value, texts: Value[], options: Value, evaluator: Evaluation): Value {
  if (typeof pattern !== "string" || typeof options !== "string") return ERROR;
  const matches = compilePattern(pattern, /i/i.test(options), (steps) => evaluator.spend(steps));
  if (!matches) return ERROR;
  let result: Value = false;
  for (const text of texts) {
    if (text === undefined) result = undefined;
    else if (typeof text !== "string") return ERROR;
    else if (matches(text)) return true;
  }
  return result;
}

function fqanMember([fqan, list]: Value[], { evaluator }: BuiltinCall): Value {
  if (typeof fqan !== "string" || !(list instanceof List)) return ERROR;
  const plain = (text: string): string => text.replace(/\/(?:role|capability)=null(?=\/|$)/gi, "");
  const subject = [plain(fqan)];
  return evaluator.elements(list).some((element) => {
    if (typeof element !== "string") return false;
    const pattern = plain(element).replace(/[^\w*]/gu, "\\$&").replaceAll("*", ".*");
    return matchesAny(`^${pattern}$`, subject, "i", evaluator) === true;
  });
}

/** Evaluates the second argument once for each record in the first, and hands on the records that passed. */
function overRecords(conclude: (passed: Scope[], count: number, call: BuiltinCall) => Value): Builtin {
  return lazy(2, (call) => {
    const { evaluator, items, scope } = call;
    const list = evaluator.evaluate(items[0]!, scope);
    if (!(list instanceof List)) return list === undefined ? undefined : ERROR;
    const { other } = evaluator;
    const passed: Scope[] = [];
    for (const record of evaluator.elements(list)) {
      if (!(record instanceof Scope)) return ERROR;
      evaluator.other = record;
      const verdict = evaluator.evaluate(items[1]!, scope);
      evaluator.other = other;
      if (typeof verdict !== "boolean") return ERROR;
      if (verdict) passed.push(record);
    }
    return conclude(passed, list.items.length, call);
  });
}

function whichMatch(passed: Scope[], _count: number, { items, scope }: BuiltinCall): Value {
  return passed.length === 0 ? undefined : new List(passed.map((record) => literal(items[0]!, record)), scope);
}

function toNumber(value: Value): Numeric | undefined {
  return typeof value === "string" ? numberIn(value) : numeric(value);
}

function toReal(value: Value): Value {
  const special = typeof value === "string" && /^(-?)(?:(inf)|nan)$/i.exec(value);
  if (special) return special[2] ? Number(`${special[1]}Infinity`) : NaN;
  const number = toNumber(value);
  return number === undefined ? ERROR : Number(number);
}

function toInteger(number: Numeric | undefined, round: (real: number) => number): Value {
  if (typeof number !== "number") return number ?? ERROR;
  return Number.isFinite(number) ? wrapInteger(BigInt(round(number))) : ERROR;
}

function rounding(round: (real: number) => number): Builtin {
  return ofOne((value) => isNumber(value) ? toInteger(value, round) : ERROR);
}

function roundHalfToEven(real: number): number {
  return Math.abs(real % 1) === 0.5 ? 2 * Math.round(real / 2) : Math.round(real);
}

function toBoolean(value: Value): Value {
  if (typeof value !== "string") return truthOf(value);
  return /^(?:true|false)$/i.test(value) ? value.toLowerCase() === "true" : ERROR;
}

/** Counts bytes, as `size` does. */
function substr([text, start, length]: Value[]): Value {
  if (typeof text !== "string" || typeof start !== "bigint") return ERROR;
  if (length !== undefined && typeof length !== "bigint") return ERROR;
  return Buffer.from(text).subarray(Number(start)).subarray(0, Number(length ?? Infinity)).toString();
}

function compareTexts(fold: (text: string) => string): Builtin {
  return strict(2, 2, ([a, b]) => {
    if (typeof a !== "string" || typeof b !== "string") return ERROR;
    return BigInt(Buffer.compare(Buffer.from(fold(a)), Buffer.from(fold(b))));
  });
}

function size(value: Value): Value {
  if (typeof value === "string") return BigInt(Buffer.byteLength(value));
  if (value instanceof List) return BigInt(value.items.length);
  return value instanceof Scope ? BigInt(value.record.attributes.size) : ERROR;
}

/** `combine` gets all integers or all reals. */
function aggregate(combine: (numbers: Numeric[]) => Value): Builtin {
  return strict(1, 1, ([list], { evaluator }) => {
    if (!(list instanceof List)) return ERROR;
    const elements = evaluator.elements(list);
    if (elements.some((element) => element !== undefined && !isNumber(element))) return ERROR;
    if (!elements.every(isNumber)) return undefined;
    return combine(elements.some((element) => typeof element === "number") ? elements.map(Number) : elements);
  });
}

function sum(numbers: Numeric[]): Value {
  return numbers.reduce<Value>((total, number) => applyBinary("+", total, number), 0n);
}

function extreme(beats: (a: Numeric, b: Numeric) => boolean): Builtin {
  return aggregate((numbers) => numbers.length === 0 ? undefined : numbers.reduce((a, b) => beats(b, a) ? b : a));
}

function random([bound = 1]: Value[], { evaluator }: BuiltinCall): Value {
  if (!isNumber(bound) || !(bound > 0)) return ERROR;
  const drawn = (evaluator.surroundings.random?.() ?? Math.random()) * Number(bound);
  return typeof bound === "bigint" ? BigInt(Math.floor(drawn)) : drawn;
}

const BUILTINS: Record<string, Builtin> = {
  member: strict(2, 2, member),
  identicalMember: lazy(2, identicalMember),
  isMember: lazy(2, identicalMember),
  regexp: strict(2, 3, ([pattern, text, options = ""], call) => matchesAny(pattern, [text], options, call.evaluator)),
  regexpMember: strict(2, 3, ([pattern, list, options = ""], { evaluator }) => {
    return list instanceof List ? matchesAny(pattern, evaluator.elements(list), options, evaluator) : ERROR;
  }),
  anyMatch: overRecords((passed) => passed.length > 0),
  allMatch: overRecords((passed, count) => passed.length === count),
  whichMatch: overRecords(whichMatch),
  fqanMember: strict(2, 2, fqanMember),
  ifThenElse: lazy(3, ({ evaluator, items, scope }) => evaluator.choose(items[0]!, items[1]!, items[2]!, scope)),
  isUndefined: isType("undefined"),
  isError: isType("error"),
  isBoolean: isType("boolean"),
  isInteger: isType("integer"),
  isReal: isType("real"),
  isString: isType("string"),
  isList: isType("list"),
  isClassAd: isType("record"),
  int: ofOne((value) => toInteger(toNumber(value), Math.trunc)),
  real: ofOne(toReal),
  string: ofTexts(1, 1, ([text]) => text),
  bool: ofOne(toBoolean),
  floor: rounding(Math.floor),
  ceiling: rounding(Math.ceil),
  round: rounding(roundHalfToEven),
  strcat: ofTexts(0, Infinity, (texts) => texts.join("")),
  toUpper: ofTexts(1, 1, ([text]) => text!.toUpperCase()),
  toLower: ofTexts(1, 1, ([text]) => text!.toLowerCase()),
  substr: strict(2, 3, substr),
  strcmp: compareTexts((text) => text),
  stricmp: compareTexts((text) => text.toLowerCase()),
  size: ofOne(size),
  sum: aggregate(sum),
  avg: aggregate((numbers) => numbers.length === 0 ? undefined : Number(sum(numbers.map(Number))) / numbers.length),
  min: extreme((a, b) => a < b),
  max: extreme((a, b) => a > b),
  time: strict(0, 0, (_, { evaluator }) => BigInt(Math.floor(evaluator.surroundings.time?.() ?? Date.now() / 1000))),
  random: strict(0, 1, random),
};

const BY_KEY = new Map(Object.entries(BUILTINS).map(([name, builtin]) => [name.toLowerCase(), builtin]));

export const FUNCTION_NAMES: readonly string[] = Object.keys(BUILTINS);

/** The functions whose second argument sees `other.` as an element of the first. */
export const REBINDS_OTHER: ReadonlySet<string> = new Set(["anymatch", "allmatch", "whichmatch"]);

export function isFunction(key: string): boolean {
  return BY_KEY.has(key);
}

export function callFunction(key: string, call: BuiltinCall): Value {
  const builtin = BY_KEY.get(key);
  return builtin ? builtin(call) : ERROR;
}
