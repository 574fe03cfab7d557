// One piece of advice, and the phrases that several share.
import { formatDuration } from "../../../base/units.ts";
import { shorten } from "../../../base/wording.ts";
import { describeTask } from "../../history/phrases.ts";
import type { Analysis } from "../analysis.ts";

/** The margin that an advised request adds to the measured use. */
export const MARGIN = 1.25;
/** The share of the allocation that a cause must have cost before anything is advised. */
export const WORTH_ACTING = 0.1;
const LONGEST_NAME = 80;

/** Plain text, and things to type. The two are kept apart because a task's name may hold any character. */
export type Hint = readonly (string | { readonly code: string })[];

export function hint(texts: TemplateStringsArray, ...values: (string | number | Hint)[]): Hint {
  return texts.flatMap((text, at) => {
    const value = values[at] ?? [];
    return [text.replace(/\n\s*/g, " "), ...typeof value === "object" ? value : [String(value)]];
  });
}

export function code(text: string): Hint {
  return [{ code: text }];
}

export function hintText(parts: Hint): string {
  return parts.map((part) => typeof part === "string" ? part : `\`${part.code}\``).join("");
}

export function nameOf({ history }: Analysis, task: number): string {
  return shorten(describeTask(history, history.graph.id(task)), LONGEST_NAME);
}

/** As a batch system takes it. */
export function timeLimitFor(seconds: number): Hint {
  const minutes = Math.ceil(seconds * MARGIN / 60);
  return code(`${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:00`);
}

/** Graham's bounds for a scheduler that leaves no core idle while a task is ready. */
export function boundsFor(coreSeconds: number, chainSeconds: number, cpus: number): [least: number, most: number] {
  const least = Math.max(coreSeconds / cpus, chainSeconds);
  return [least, Math.max(least, coreSeconds / cpus + chainSeconds * (1 - 1 / cpus))];
}

export function describeBounds([least, most]: [number, number]): string {
  return most < 1.05 * least ? `about ${formatDuration(most)}` : `${formatDuration(least)} to ${formatDuration(most)}`;
}
