// The small languages inside the values of a submit file.
import { quoted } from "../../problems.ts";
import { type FileLine, refuse } from "../sources.ts";

/** The new syntax: all in double quotes, with single quotes around spaces. Either quote is doubled to stand for itself. */
function quotedWords(value: string, place: FileLine): string[] {
  const inner = value.slice(1, -1);
  if (value.length < 2 || !value.endsWith('"') || inner.replaceAll('""', "").includes('"')) {
    refuse(place, `a value that starts with " must end with it, and double any inside: ${quoted(value)}`);
  }
  if (!/['"]/.test(inner)) return inner.match(/[^ \t\r\n]+/g) ?? [];
  if (inner.split("'").length % 2 === 0) refuse(place, `unclosed quote (') in ${quoted(value)}`);
  const words = inner.replaceAll('""', '"').match(/(?:[^ \t\r\n']+|'[^']*')+/g) ?? [];
  return words.map((word) => word.replace(/'((?:[^']|'')*)'/g, (_, text: string) => text.replaceAll("''", "'")));
}

export function parseArguments(value: string, place: FileLine): string[] {
  if (value.startsWith('"')) return quotedWords(value, place);
  if (!value.includes('"')) return value.match(/[^ \t\r\n]+/g) ?? [];
  if (/(?<!\\)"/.test(value)) {
    refuse(place, `write \\" for a double quote, or put all the arguments in double quotes: ${quoted(value)}`);
  }
  return value.replaceAll('\\"', '"').match(/[^ \t\r\n]+/g)!;
}

export function parseEnvironment(value: string, place: FileLine): Record<string, string> {
  const entries = value.startsWith('"')
    ? quotedWords(value, place)
    : value.split(/[;\n]/).map((entry) => entry.trimStart()).filter(Boolean);
  return Object.fromEntries(entries.map((entry) => {
    const equals = entry.indexOf("=");
    if (equals < 1) refuse(place, `expected name=value in the environment, not ${quoted(entry)}`);
    return [entry.slice(0, equals), entry.slice(equals + 1)];
  }));
}

export function withoutQuotes(value: string): string {
  return /^".*"$/s.test(value) ? value.slice(1, -1) : value;
}

export function parseFileList(value: string): string[] {
  return withoutQuotes(value).split(",").map((name) => name.trim()).filter(Boolean);
}

/** `"name = new name; ..."`, where a backslash protects = and ;. */
export function parseRemaps(value: string, place: FileLine): Record<string, string> {
  const entries = withoutQuotes(value).split(/(?<!\\);/).filter((entry) => entry.trim() !== "");
  return Object.fromEntries(entries.map((entry) => {
    const [from, ...to] = entry.split(/(?<!\\)=/).map((part) => part.replace(/\\([=;])/g, "$1"));
    if (to.length === 0) refuse(place, `expected name = new name in the remaps, not ${quoted(entry.trim())}`);
    return [from!.trim(), to.join("=").trim()];
  }));
}

export function parseBoolean(value: string): boolean | undefined {
  if (/^(true|yes|t)$/i.test(value)) return true;
  return /^(false|no|f)$/i.test(value) ? false : /^[+-]?\d+(\.\d*)?$/.test(value) ? Number(value) !== 0 : undefined;
}
