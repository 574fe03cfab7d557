// NAME.drover-sweep: a sweep with the values that it had when it ran. A line of JSON describes it. The rows of each
// source but the ranges follow, a JSON array a line.
import { Refusal } from "../../base/errors.ts";
import { Problems } from "../problems.ts";
import { filledLines, withInput } from "./input.ts";
import { rangeSource, Rows, type Source } from "./sources.ts";
import { type Pattern, Sweep } from "./sweep.ts";

/** Version 2 adds `reads` and `writes`. A sweep without them is written as version 1, which older releases can read. */
const VERSION = 2;

interface Header extends Pattern {
  readonly sweepVersion: number;
  readonly sources: Pick<Source, "names" | "size" | "range">[];
}

export function* sweepFileLines({ pattern, sources }: Sweep): Generator<string> {
  const described = sources.map(({ names, size, range }) => ({ names, size, range }));
  yield JSON.stringify(
    { sweepVersion: pattern.reads || pattern.writes ? VERSION : 1, ...pattern, sources: described } satisfies Header,
  );
  for (const source of sources.filter(({ range }) => range === undefined)) {
    for (let row = 0; row < source.size; row++) yield JSON.stringify(source.row(row));
  }
}

function parseSweep(next: () => unknown): Sweep {
  const { sweepVersion, sources, ...pattern } = next() as Header;
  if (sweepVersion > VERSION) throw new Refusal(`a newer drover wrote this sweep, in format ${sweepVersion}`);
  const read = sources.map(({ names, size, range }) => {
    if (range !== undefined) return rangeSource(names[0]!, range);
    const rows = new Rows(names);
    while (rows.size < size) rows.push(next() as string[]);
    return rows;
  });
  return new Sweep(pattern, read);
}

export function loadSweep(path: string): Sweep {
  return withInput(path, (input) => {
    const problems = new Problems(path);
    const lines = filledLines(input, problems);
    let [text, line] = ["", 1];
    try {
      return parseSweep(() => {
        [text, line] = lines.next().value ?? ["", line + 1];
        return JSON.parse(text);
      });
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw problems.fatal(line, "this is not a sweep as drover writes it; run the `drover sweep` command again");
    }
  });
}
