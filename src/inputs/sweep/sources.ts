// Where a sweep's values come from.
import { type Dirent, existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { formatCount } from "../../base/units.ts";
import { Problems, quoted } from "../problems.ts";
import { MOST_TASKS } from "../../engine/graph/graph.ts";
import { checkArgument, filledLines, withInput } from "./input.ts";
import { TextColumn } from "./text-column.ts";

export interface Source {
  readonly names: readonly string[];
  readonly size: number;
  /** The text of a range, which stands for all of its rows. */
  readonly range?: string;
  readonly warnings?: readonly string[];
  /** A value for each name. */
  row(index: number): string[];
}

/** What a byte that is not UTF-8 becomes in a name. */
const REPLACEMENT = "\ufffd";
const NUMBER = String.raw`(-?\d+(?:\.\d+)?)`;
const RANGE = new RegExp(String.raw`^${NUMBER}\.\.${NUMBER}(?:\.\.${NUMBER})?$`);

/** Rows that are held in memory. No argument can hold a NUL, so that separates their values. */
export class Rows implements Source {
  warnings: readonly string[] = [];
  private readonly rows = new TextColumn();

  constructor(readonly names: readonly string[]) {}

  get size(): number {
    return this.rows.size;
  }

  push(values: readonly string[]): void {
    if (this.size === MOST_TASKS) throw new Refusal(`a sweep may have at most ${formatCount(MOST_TASKS)} tasks`);
    this.rows.push(values.join("\0"));
  }

  row(index: number): string[] {
    return this.rows.at(index).split("\0");
  }
}

export function listedSource(name: string, values: readonly string[]): Source {
  const rows = new Rows([name]);
  for (const value of values) rows.push([value]);
  return rows;
}

/** `FIRST..LAST[..STEP]`. Counted in whole units of the last decimal, so 0.1 steps do not drift. */
export function rangeSource(name: string, range: string): Source {
  const texts = RANGE.exec(range)?.slice(1).map((text) => text ?? "1");
  if (!texts) {
    throw new Refusal(`${quoted(range)} is not a range; write FIRST..LAST or FIRST..LAST..STEP, as in 1..100`);
  }
  const decimals = Math.max(...texts.map((text) => text.split(".")[1]?.length ?? 0));
  const [first, last, stride] = texts.map((text) => {
    const [whole, fraction = ""] = text.split(".");
    return BigInt(whole + fraction.padEnd(decimals, "0"));
  }) as [bigint, bigint, bigint];
  if (stride === 0n || (stride < 0n && first < last)) throw new Refusal(`the range ${range} never reaches its end`);
  const step = stride > 0n && last < first ? -stride : stride;
  const width = Math.max(1, ...texts.slice(0, 2).map((text) => /^-?(0\d+)/.exec(text)?.[1]?.length ?? 0));
  const row = (index: number): string[] => {
    const value = first + BigInt(index) * step;
    const digits = String(value < 0n ? -value : value).padStart(width + decimals, "0");
    const text = decimals === 0 ? digits : `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
    return [value < 0n ? `-${text}` : text];
  };
  const size = Number((last - first) / step) + 1;
  if (size > MOST_TASKS) {
    throw new Refusal(
      `a sweep may have at most ${formatCount(MOST_TASKS)} tasks, and ${quoted(range)} has more values`,
    );
  }
  return { names: [name], range, size, row };
}

/** `isOwnFile` keeps the files of the run from becoming tasks when it is resumed. */
export async function globSource(name: string, pattern: string, isOwnFile: (path: string) => boolean): Promise<Source> {
  const { globSync } = await import("tinyglobby");
  // The pattern is quoted, so the shell has not expanded its tilde.
  const expanded = pattern.replace(/^~(?=\/)/, homedir);
  // The library skips a folder that it cannot open, which is what happens to one whose name is not UTF-8.
  const searched: string[] = [];
  const listFolder = (folder: string, options: { withFileTypes: true }): Dirent[] => {
    if (folder.includes(REPLACEMENT)) searched.push(folder);
    return readdirSync(folder, options);
  };
  const paths = globSync(expanded, {
    onlyFiles: false,
    expandDirectories: false,
    absolute: isAbsolute(expanded),
    fs: { readdirSync: listFolder as typeof readdirSync },
  }).filter((path) => !isOwnFile(path));
  const garbled = [...paths, ...searched].find((path) => path.includes(REPLACEMENT) && !existsSync(path));
  if (garbled) {
    throw new Refusal(
      `the name ${quoted(garbled)} is not valid UTF-8; rename it, as \`convmv -f latin1 -t utf8\` does`,
    );
  }
  if (paths.length === 0) throw new Refusal(`nothing matches ${quoted(pattern)}`);
  // A program would take a name that starts with a dash for an option.
  return listedSource(name, paths.map((path) => path.replace(/(?<=.)\/$/, "").replace(/^-/, "./-")).sort());
}

export function linesSource(name: string, path: string): Source {
  return withInput(path, (input) => {
    const [rows, problems] = [new Rows([name]), new Problems(input.name)];
    for (const [text, line] of filledLines(input, problems, undefined, false)) {
      checkArgument(text, line, problems);
      rows.push([text]);
    }
    problems.throwIfAny();
    if (rows.size === 0) throw new Refusal(`${input.name} has no lines`);
    return rows;
  });
}
