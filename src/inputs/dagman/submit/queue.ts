// The `queue` statement: how many processes there are, and the values of their variables.
import { join } from "node:path";
import { isFolder, matchIn } from "../../../base/file-names.ts";
import { quoted } from "../../problems.ts";
import { type FileLine, refuse } from "../sources.ts";
import { evaluateNumber } from "./expressions.ts";

export interface QueueStatement {
  /** Processes for each row. */
  readonly count: number;
  /** In lower case. */
  readonly names: readonly string[];
  /** `index` counts from before the slice. A plain `queue` has one row with no values. */
  readonly rows: readonly { readonly index: number; readonly values: readonly string[] }[];
}

export interface QueueSurroundings {
  readonly place: FileLine;
  readonly folder: string;
  /** The lines of a file of items. */
  linesOf(path: string): string[];
  /** Called if the items depend on what a folder holds. */
  noteListing(): void;
}

const FORM = /^(.*?)(?:^|\s)(in|from|matching)(?=$|[\s([])\s*(.*)$/is;
const NAMES = /(?:^|\s)([a-z_][\w.]*(?:[\s,]+[a-z_][\w.]*)*)\s*$/i;
const SLICE = /^\[\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*(\d+)?\s*)?\]\s*/;

/** Commas and spaces separate the values, and the last name takes the rest of the line. */
function valuesOf(item: string, count: number): string[] {
  const values: string[] = [];
  for (let found; values.length < count - 1 && (found = /\s*,\s*|\s+/.exec(item));) {
    values.push(item.slice(0, found.index));
    item = item.slice(found.index + found[0].length);
  }
  return [...values, item];
}

function matches(patterns: readonly string[], kind: string | undefined, folder: string): string[] {
  const found = patterns.flatMap((pattern) => {
    const [base, prefix] = pattern.startsWith("/") ? ["/", "/"] : [folder, ""];
    return matchIn(base, pattern.slice(prefix.length)).sort()
      .filter((path) => !kind || kind === "any" || isFolder(join(base, path)) === kind.startsWith("dir"))
      .map((path) => prefix + path);
  });
  return [...new Set(found)];
}

/** `text` follows the word queue, with its macros expanded. `block` holds the lines of a list that goes on below. */
export function parseQueue(text: string, block: readonly string[] | undefined, at: QueueSurroundings): QueueStatement {
  const [, head = text, word, tail = ""] = FORM.exec(text) ?? [], form = word?.toLowerCase();
  const named = form ? NAMES.exec(head) : null, countText = head.slice(0, named?.index).trim();
  const count = countText === "" ? 1 : evaluateNumber(countText, at.place);
  if (!Number.isInteger(count) || count < 0) refuse(at.place, `cannot queue ${quoted(countText)} processes`);
  if (!form) return { count, names: [], rows: [{ index: 0, values: [] }] };

  const names = named?.[1]?.toLowerCase().split(/[\s,]+/) ?? ["item"];
  const kind = form === "matching" ? /^(files?|dirs?|any)(\s+|$)/i.exec(tail) : null;
  const slice = SLICE.exec(tail.slice(kind?.[0].length)), list = tail.slice(kind?.[0].length).slice(slice?.[0].length);
  let items = list.startsWith("(") ? [list.slice(1).replace(/\)$/, ""), ...block ?? []] : [list];
  if (form === "from" && !list.startsWith("(")) {
    if (list.endsWith("|")) refuse(at.place, "queue from a command is not supported; write its output to a file");
    items = at.linesOf(list);
  } else items = items.filter((line) => !line.startsWith("#"));
  if (form !== "from") items = items.flatMap((line) => line.split(/[\s,]+/));
  items = items.map((item) => item.trim()).filter(Boolean);
  if (form === "matching") {
    at.noteListing();
    items = matches(items, kind?.[1]?.toLowerCase(), at.folder);
  }
  const rows = items.map((item, index) => ({ index, values: valuesOf(item, names.length) }))
    .slice(Number(slice?.[1] ?? 0), Number(slice?.[2] ?? Infinity))
    .filter((_, position) => position % (Number(slice?.[3]) || 1) === 0);
  return { count, names, rows };
}
