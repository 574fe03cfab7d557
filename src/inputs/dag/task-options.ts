// The options of a TASK line.
import { Refusal, withContext } from "../../base/errors.ts";
import { parseDuration, parseInteger, parseNumber, parseSize } from "../../base/units.ts";
import type { Amounts, Forward, TaskOptions } from "../../engine/graph/task.ts";
import { quoted } from "../problems.ts";

interface OptionRule {
  readonly names: readonly string[];
  /** Absent for the one option that takes no value; core-as/scan-dag.ts knows it too. */
  readonly value?: string;
  apply(options: TaskOptions, value: string): void;
}

function splitAtEquals(text: string, shape: string): [string, string] {
  const at = text.indexOf("=");
  if (at < 1) throw new Refusal(`'${text}' is not of the form ${shape}`);
  return [text.slice(0, at), text.slice(at + 1)];
}

function withForward(forwards: Forward[] = [], text: string, shape: string): Forward[] {
  const [source, target] = splitAtEquals(text, shape);
  if (target === "") throw new Refusal(`'${text}' names no file to forward to`);
  forwards.push({ source, target });
  return forwards;
}

/** The last forward of each source, sorted by source: that is the order in which their data lands. */
function inLandingOrder(forwards: Forward[]): Forward[] {
  const bySource = new Map(forwards.map((forward) => [forward.source, forward]));
  return [...bySource.values()].sort((left, right) => left.source < right.source ? -1 : 1);
}

export function parseCpus(text: string): number {
  return Math.ceil(parseNumber(text, 0));
}

export function parseGpus(text: string): number {
  const gpus = parseNumber(text, 0);
  if (gpus > 1 && !Number.isInteger(gpus)) throw new Refusal(`'${text}' must be a whole number or a fraction of one`);
  return gpus;
}

export function parseVariable(text: string): [string, string] {
  return splitAtEquals(text, "NAME=VALUE");
}

export function parseInput(text: string): string {
  if (text === "") throw new Refusal("the path is empty");
  return text;
}

/** Adds `NAME=N` to `amounts`. N may be left out if there is a `usual` one. */
export function withAmount(amounts: Amounts | undefined, text: string, usual?: number): Amounts {
  const [name, amount] = text.includes("=") || usual === undefined ? splitAtEquals(text, "NAME=N") : [text, `${usual}`];
  if (name === "") throw new Refusal("the name is empty");
  return { ...amounts, [name]: parseInteger(amount, 1) };
}

const RULES: readonly OptionRule[] = [
  { names: ["-m", "--request-memory"], value: "SIZE", apply: (task, text) => task.memory = parseSize(text) },
  { names: ["-c", "--request-cpus"], value: "N", apply: (task, text) => task.cpus = parseCpus(text) },
  { names: ["-g", "--request-gpus"], value: "N", apply: (task, text) => task.gpus = parseGpus(text) },
  { names: ["-t", "--tries"], value: "N", apply: (task, text) => task.tries = Math.trunc(parseNumber(text, 0)) || 1 },
  { names: ["--retry-delay"], value: "DURATION", apply: (task, text) => task.retryDelay = parseDuration(text) },
  { names: ["-p", "--priority"], value: "N", apply: (task, text) => task.priority = Math.trunc(parseNumber(text)) },
  {
    names: ["-f", "--pipe-forward"],
    value: "VAR=PATH",
    apply: (task, text) => task.pipeForwards = withForward(task.pipeForwards, text, "VAR=PATH"),
  },
  {
    names: ["-F", "--file-forward"],
    value: "SRC=DEST",
    apply: (task, text) => task.fileForwards = withForward(task.fileForwards, text, "SRC=DEST"),
  },
  { names: ["-r", "--runtime"], value: "DURATION", apply: (task, text) => task.runtime = parseDuration(text) },
  { names: ["--timeout"], value: "DURATION", apply: (task, text) => task.timeout = parseDuration(text) },
  { names: ["--restartable"], apply: (task) => task.restartable = true },
  { names: ["--ranks"], value: "N", apply: (task, text) => task.ranks = parseInteger(text, 1) },
  { names: ["--group"], value: "NAME", apply: (task, text) => task.group = text },
  { names: ["--uses"], value: "NAME[=N]", apply: (task, text) => task.uses = withAmount(task.uses, text, 1) },
  { names: ["--cwd"], value: "DIR", apply: (task, text) => task.cwd = text },
  { names: ["--reads"], value: "PATH", apply: (task, text) => (task.reads ??= []).push(parseInput(text)) },
  { names: ["--writes"], value: "PATH", apply: (task, text) => (task.writes ??= []).push(parseInput(text)) },
  { names: ["--input"], value: "PATH", apply: (task, text) => (task.inputs ??= []).push(parseInput(text)) },
  {
    names: ["--env"],
    value: "NAME=VALUE",
    apply: (task, text) => Object.assign(task.env ??= {}, Object.fromEntries([parseVariable(text)])),
  },
];

const RULE_BY_NAME = new Map(RULES.flatMap((rule) => rule.names.map((name) => [name, rule] as const)));

export function parseTaskOptions(words: readonly string[]): TaskOptions {
  const options: TaskOptions = {};
  for (let at = 0; at < words.length; at++) {
    const word = words[at]!;
    const equals = word.startsWith("--") ? word.indexOf("=") : -1;
    const name = equals < 0 ? word : word.slice(0, equals);
    const rule = RULE_BY_NAME.get(name);
    if (!rule) {
      throw new Refusal(
        `unknown option ${quoted(word)}; a task takes ${RULES.map(({ names }) => names[0]).join(", ")}`,
      );
    }
    if (!rule.value && equals >= 0) throw new Refusal(`${name} takes no value`);
    const value = !rule.value ? "" : equals < 0 ? words[++at] : word.slice(equals + 1);
    if (value === undefined) throw new Refusal(`${rule.names.join("/")} requires ${rule.value}`);
    try {
      rule.apply(options, value);
    } catch (error) {
      throw withContext(name, error);
    }
  }
  options.pipeForwards &&= inLandingOrder(options.pipeForwards);
  options.fileForwards &&= inLandingOrder(options.fileForwards);
  if (options.ranks && options.group !== undefined) throw new Refusal("--ranks cannot be combined with --group");
  return options;
}
