// The `$NAME(...)` functions of a submit file.
import { randomInt } from "node:crypto";
import { scalarText } from "../../../languages/classad/printer.ts";
import { quoted } from "../../problems.ts";
import { type FileLine, refuse } from "../sources.ts";
import { evaluate, evaluateNumber } from "./expressions.ts";
import { withoutQuotes } from "./syntax.ts";

export interface MacroCall {
  /** What stands between the commas. */
  readonly items: readonly string[];
  readonly place: FileLine;
  /** The expanded value of a macro. */
  valueOf(name: string): string | undefined;
  /** The whole path of a relative one. */
  absolute(path: string): string;
}

const FORMAT = /%([-+ 0]*)(\d{0,3})(?:\.(\d{1,2}))?l*([diuxXofeEgGs])/;
const RADIX: Record<string, number> = { x: 16, X: 16, o: 8 };

/** As printf does, for a format with one conversion. */
function formatted(value: number | string, format: string | undefined, place: FileLine): string {
  if (format === undefined) return String(value);
  if (!FORMAT.test(format)) refuse(place, `${quoted(format)} is not a format such as %03d`);
  return format.replace(FORMAT, (_, flags: string, width: string, digits: string | undefined, type: string) => {
    const size = Math.abs(Number(value)), precision = Number(digits ?? 6);
    const sign = type === "s" ? "" : Number(value) < 0 ? "-" : /[+ ]/.exec(flags)?.[0] ?? "";
    let text: string;
    if (type === "s") text = String(value).slice(0, digits === undefined ? undefined : precision);
    else if (type === "f") text = size.toFixed(precision);
    else if (/e/i.test(type)) text = size.toExponential(precision).replace(/(?<=e[+-])\d$/, "0$&");
    else if (/g/i.test(type)) text = String(Number(size.toPrecision(precision || 1)));
    else text = Math.trunc(size).toString(RADIX[type] ?? 10).padStart(Number(digits ?? 0), "0");
    if (/[A-Z]/.test(type)) text = text.toUpperCase();
    if (flags.includes("-")) return (sign + text).padEnd(Number(width));
    return flags.includes("0")
      ? sign + text.padStart(Number(width) - sign.length, "0")
      : (sign + text).padStart(+width);
  });
}

/** An item is the name of a macro, or else stands for itself. */
function textAt({ items, valueOf }: MacroCall, at: number): string {
  return valueOf(items[at] ?? "") ?? items[at] ?? "";
}

function numberAt(call: MacroCall, at: number): number {
  return evaluateNumber(textAt(call, at), call.place);
}

function choice(call: MacroCall, items: readonly string[], pick: (count: number) => number): string {
  const list = items.length === 1 ? (call.valueOf(items[0]!) ?? items[0]!).split(",") : items;
  const index = list.length > 0 ? pick(list.length) : 0;
  return list[index]?.trim() ?? refuse(call.place, `the list has no item ${index} to choose`);
}

function substring(call: MacroCall): string {
  const rest = (call.valueOf(call.items[0]!) ?? "").slice(numberAt(call, 1));
  return call.items.length > 2 ? rest.slice(0, numberAt(call, 2)) : rest;
}

function randomInteger(call: MacroCall): string {
  const [least, most, step] = [numberAt(call, 0), numberAt(call, 1), call.items.length > 2 ? numberAt(call, 2) : 1];
  if (most < least || step < 1) refuse(call.place, "$RANDOM_INTEGER takes the least, the most and a step of 1 or more");
  return String(least + step * Math.floor(Math.random() * (Math.floor((most - least) / step) + 1)));
}

/** `$Fpnx(name)`: the letters say which parts of a path are wanted. */
function pathParts(letters: string, call: MacroCall): string {
  const has = (letter: string): boolean => letters.includes(letter);
  let path = withoutQuotes(call.valueOf(call.items[0]!) ?? "");
  if (has("u")) path = path.replaceAll("\\", "/");
  if (has("f")) path = call.absolute(path);
  const nameAt = path.lastIndexOf("/") + 1,
    dotAt = path.lastIndexOf(".") > nameAt ? path.lastIndexOf(".") : path.length;
  const depth = letters.split("d").length - 1, folders = path.slice(0, nameAt).match(/[^/]*\//g) ?? [];
  const folder = depth > 0 ? folders.slice(-depth).join("") : has("p") ? folders.join("") : "";
  if (/[pdnx]/.test(letters)) {
    path = folder + (has("n") ? path.slice(nameAt, dotAt) : "") + (has("x") ? path.slice(dotAt) : "");
  }
  if (has("b") && !has("n")) path = has("x") ? path.replace(/^\./, "") : path.replace(/\/$/, "");
  if (has("w")) path = path.replaceAll("/", "\\");
  return !has("q") ? path : has("a") ? `'${path}'` : `"${path}"`;
}

function baseName(call: MacroCall): string {
  const name = pathParts("nx", call), suffix = call.items[1];
  return suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

const FUNCTIONS: ReadonlyMap<string, (call: MacroCall) => string> = new Map([
  ["BASENAME", baseName],
  ["DIRNAME", (call) => pathParts("p", call)],
  ["INT", (call) => formatted(Math.trunc(numberAt(call, 0)), call.items[1], call.place)],
  ["REAL", (call) => formatted(numberAt(call, 0), call.items[1] ?? "%.16G", call.place)],
  ["STRING", (call) => formatted(withoutQuotes(textAt(call, 0)), call.items[1], call.place)],
  ["EVAL", ({ items, place, valueOf }) => scalarText(evaluate(valueOf(items[0]!) ?? items.join(","), place))],
  ["SUBSTR", substring],
  ["CHOICE", (call) => choice(call, call.items.slice(1), () => numberAt(call, 0))],
  ["RANDOM_CHOICE", (call) => choice(call, call.items, (count) => randomInt(count))],
  ["RANDOM_INTEGER", randomInteger],
]);

/** Undefined if there is no such function, in which case the text stays as it is. */
export function macroFunction(name: string): ((call: MacroCall) => string) | undefined {
  return /^F[fpdnxbquwa]*$/.test(name) ? (call) => pathParts(name.slice(1), call) : FUNCTIONS.get(name);
}
