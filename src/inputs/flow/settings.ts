// A node's options, checked. Nothing checks the types of a workflow as it runs, so slips are caught here.
import { closest, distance } from "fastest-levenshtein";
import { Refusal } from "../../base/errors.ts";
import { LARGEST_COUNT, parseDuration, parseSize } from "../../base/units.ts";
import type { Amounts } from "../../engine/graph/task.ts";
import type { NodeOptions } from "./types.ts";

const LONGEST_ID = 200;

export type Settings =
  & Omit<
    NodeOptions,
    "memory" | "timeout" | "retryDelay" | "id" | "label" | "after" | "sameProcess" | "files" | "reads" | "writes"
  >
  & {
    readonly memory?: number;
    readonly timeout?: number;
    readonly retryDelay?: number;
    readonly reads?: string[];
    readonly writes?: string[];
  };

export const NO_SETTINGS: Settings = {};

type Check = (value: unknown) => unknown;

function need(isRight: boolean, value: unknown, what: string): unknown {
  if (isRight) return value;
  throw new Refusal(`must be ${what}`);
}

const whole = (least: number): Check => (value) =>
  need(
    Number.isInteger(value) && (value as number) >= least && (value as number) <= LARGEST_COUNT,
    value,
    least < 0 ? "a whole number" : `a whole number, at least ${least}`,
  );
const amount: Check = (value) =>
  need(typeof value === "number" && value >= 0 && value <= LARGEST_COUNT, value, "a number, at least 0");
const duration: Check = (value) => typeof value === "string" ? parseDuration(value) : amount(value);
const text: Check = (value) => need(typeof value === "string", value, "a string");
const flag: Check = (value) => need(typeof value === "boolean", value, "true or false");
const list: Check = (value) => need(Array.isArray(value), value, "a list of nodes");
const record: Check = (value) => need(typeof value === "object" && !Array.isArray(value), value, "an object");
const amounts: Check = (value) =>
  need(
    Object.values(record(value)!).every((each) => Number.isInteger(each) && each >= 1 && each <= LARGEST_COUNT),
    { ...value! },
    "names and whole numbers, at least 1",
  );
const isPath = (value: unknown): boolean => typeof value === "string" && value !== "" && !value.includes("\0");
const paths: Check = (
  value,
) => [...need(Array.isArray(value) && value.every(isPath), value, "a list of paths") as string[]];
const isVariable = ([name, value]: [string, unknown]): boolean =>
  /^[A-Za-z_]\w*$/.test(name) && typeof value === "string" && !value.includes("\0");

/** Ids name folders and stand on DONE lines. */
const name: Check = (value) =>
  need(
    typeof value === "string" && /^[^\s\p{Cc}/.][^\s\p{Cc}/]*$/u.test(value) && value.isWellFormed() &&
      new TextEncoder().encode(value).length <= LONGEST_ID,
    value,
    `at most ${LONGEST_ID} bytes, with no white space, no / and no . in front`,
  );

const CHECKS: Record<keyof NodeOptions, Check> = {
  id: name,
  label: text,
  after: list,
  sameProcess: list,
  files: record,
  reads: paths,
  writes: paths,
  sharedFolder: name,
  env: (value) => need(Object.entries(record(value)!).every(isVariable), { ...value! }, "variable names and strings"),
  cpus: whole(1),
  memory: (value) => typeof value === "string" ? parseSize(value) : Math.ceil(amount(value) as number),
  gpus: (value) => need((amount(value) as number) < 1 || Number.isInteger(value), value, "whole, or a fraction of one"),
  ranks: whole(1),
  cpusPerHost: whole(1),
  uses: amounts,
  priority: whole(-LARGEST_COUNT),
  timeout: duration,
  tries: whole(1),
  retryDelay: duration,
  local: flag,
  site: text,
  alwaysRerun: flag,
  note: text,
  group: text,
};
const NOT_SETTINGS = ["id", "label", "after", "sameProcess", "files"];

function checkOption(key: string, check: Check, value: unknown): unknown {
  try {
    return check(value);
  } catch (error) {
    const { message } = error as Error;
    throw new Refusal(`the option ${key}${message.startsWith("must") ? "" : ":"} ${message}`);
  }
}

export function amountsOf(key: string, value: unknown): Amounts {
  return checkOption(key, amounts, value) as Amounts;
}

export function settingsOf(options: NodeOptions): Settings {
  let settings: Record<string, unknown> | undefined;
  for (const [key, value] of Object.entries(options)) {
    if (!Object.hasOwn(CHECKS, key)) {
      const nearest = closest(key, Object.keys(CHECKS));
      const hint = distance(key, nearest) <= 3
        ? `did you mean ${nearest}?`
        : `there are ${Object.keys(CHECKS).join(", ")}`;
      throw new Refusal(`there is no option '${key}'; ${hint}`);
    }
    if (value === undefined || value === null) continue;
    const checked = checkOption(key, CHECKS[key as keyof NodeOptions], value);
    if (!NOT_SETTINGS.includes(key)) (settings ??= {})[key] = checked;
  }
  if (options.local && options.site !== undefined) throw new Refusal("a node cannot be both local and on a site");
  return settings ?? NO_SETTINGS;
}

/** The settings of a unit, from those of its members in the order in which they run. */
export function combine(members: readonly Settings[], conflict: (option: string) => void): Settings {
  const given = <K extends keyof Settings>(key: K): NonNullable<Settings[K]>[] =>
    members.flatMap((member) => member[key] === undefined ? [] : [member[key]!]);
  const most = (key: "memory" | "gpus" | "tries" | "retryDelay" | "priority" | "cpus"): number | undefined =>
    given(key).length > 0 ? given(key).reduce((one, other) => Math.max(one, other)) : undefined;
  const first = <K extends "site" | "ranks" | "sharedFolder" | "cpusPerHost">(key: K): Settings[K] => {
    if (new Set(given(key)).size > 1) conflict(key);
    return given(key)[0];
  };
  // Sorted so that the largest amount of each name comes last, and wins.
  const uses = given("uses").flatMap(Object.entries<number>).sort(([, left], [, right]) => left - right);
  return {
    ...members.at(-1),
    cpus: most("cpus"),
    memory: most("memory"),
    gpus: most("gpus"),
    tries: most("tries"),
    retryDelay: most("retryDelay"),
    priority: most("priority"),
    uses: given("uses").length > 0 ? Object.fromEntries(uses) : undefined,
    site: first("site"),
    ranks: first("ranks"),
    cpusPerHost: first("cpusPerHost"),
    sharedFolder: first("sharedFolder"),
    timeout: given("timeout").length > 0 ? given("timeout").reduce((sum, seconds) => sum + seconds) : undefined,
    local: given("local").includes(true),
  };
}

/** A command that names its files works on them where they are, and so gets no folder of its own. */
export function namesFiles({ reads, writes }: Pick<NodeOptions, "reads" | "writes">): boolean {
  return Boolean(reads ?? writes);
}
