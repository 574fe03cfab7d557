// How a node is shown in plans, drawings and reports.
import { shellJoin } from "../../base/shell.ts";
import { shorten } from "../../base/wording.ts";
import { decode } from "../../runners/function/values.ts";
import type { TaskAnnotations } from "../../engine/graph/task.ts";
import type { FlowNode } from "./node.ts";
import { NO_SETTINGS } from "./settings.ts";

const LONGEST_TEXT = 1000;
const MOST_FILE_LINKS = 100;

/** A command's words, with `{id}` for the value of a node. */
export function shownWords({ args, inputs }: FlowNode): string[] {
  const words = decode(args, inputs.map(() => [])) as unknown[];
  let next = 0;
  return words.map((word) => Array.isArray(word) ? `{${inputs[next++]!.id}}` : String(word));
}

/** As it would be typed. */
export function shownCommand(node: FlowNode): string {
  const words = shownWords(node);
  return words.length === 3 && words[0] === "/bin/sh" && words[1] === "-c" ? words[2]! : shellJoin(words);
}

/** Undefined for a plain call, of which there may be millions. */
export function annotationsOf(node: FlowNode): TaskAnnotations | undefined {
  const { label, definition: { action, program, settings, files, prelude } } = node;
  const hasLabel = label !== program && label !== node.id;
  if (!hasLabel && typeof action !== "string" && settings === NO_SETTINGS && !files && !prelude) return undefined;
  const fileLinks = files?.flatMap(({ source, path }) =>
    typeof source === "string" ? [] : [[source.id, path] as const]
  );
  const given = Object.entries(
    {
      label: hasLabel && label,
      note: settings.note,
      group: settings.group,
      command: action === "command" && shownCommand(node),
      reads: settings.reads,
      writes: settings.writes,
      isLocal: settings.local,
      isJunction: action === "junction",
      hardLinks: prelude?.map((step) => step.id),
      fileLinks: fileLinks?.length && fileLinks.slice(0, MOST_FILE_LINKS),
    } satisfies Partial<Record<keyof TaskAnnotations, unknown>>,
  ).filter(([, value]) => value);
  if (given.length === 0) return undefined;
  return Object.fromEntries(
    given.map(([key, value]) => [key, typeof value === "string" ? shorten(value, LONGEST_TEXT) : value]),
  );
}
