// The macros and commands of one process of a submit description.
import { type FileLine, type Ignored, refuse } from "../sources.ts";
import { noteIgnored, refuseUnlessOff, roleOf, type SubmitCommand } from "./commands.ts";
import type { QueueBatch, SubmitDescription, SubmitSetting } from "./description.ts";
import { expand, type MacroSource } from "./macros.ts";
import { parseBoolean } from "./syntax.ts";

const WORDS_AND_PATHS = new Set(["arguments", "input", "output", "error", "initialdir", "transfer_input_files"]);
const PLAIN_ARGUMENTS = /^"[^"']*"$/;
const NUMBER_COMMAND = /^(request_|allowed_|priority|max_retries)/;
const PLAIN_AMOUNT = /^-?[\d.]+\s*[KMGT]?B?$/i;

/** A quote, a `$` or the colon of a URL. Text without them is valid anywhere in words and paths. */
const SPECIAL = /["'$:]/;

/** Whether VARS can reach only its words and paths, and through no function. See `hasPlainVariables`. */
export function takesOnlyWords({ key, text }: SubmitSetting): boolean {
  const role = roleOf(key);
  if (role !== "macro" && !text.includes("$")) return true;
  if (role !== "macro" && role !== "ignored" && !WORDS_AND_PATHS.has(role)) return false;
  const inner = role === "arguments" && PLAIN_ARGUMENTS.test(text) ? text.slice(1, -1) : text;
  return !SPECIAL.test(inner.replace(/\$\((?!dag_parent_names|dollar)\w+\)/gi, ""));
}

/** If all settings of a description take only words, such nodes are equally valid and make the same request. */
export function hasPlainVariables({ name, prepended = [], appended }: Submitter): boolean {
  for (let at = 0; at < prepended.length; at += 2) {
    if (roleOf(prepended[at]!) !== "macro" || SPECIAL.test(prepended[at + 1]!)) return false;
  }
  return appended === undefined && !SPECIAL.test(name);
}

/** What a node brings to its submit description. */
export interface Submitter extends MacroSource {
  readonly name: string;
  readonly cluster: number;
  /** Of the node, for what VARS say. */
  readonly place: FileLine;
  /** See `NodeDefinition`. `lookUp` covers the first list. */
  readonly prepended?: readonly string[];
  readonly appended?: readonly string[];
}

export function findIn(pairs: readonly string[] | undefined, key: string): string | undefined {
  for (let at = (pairs?.length ?? 0) - 2; at >= 0; at -= 2) if (pairs![at] === key) return pairs![at + 1];
  return undefined;
}

export class SubmittedProcess implements MacroSource {
  readonly folder: string;
  readonly variables: MacroSource["variables"];
  private readonly batch: QueueBatch;
  private readonly row: QueueBatch["rows"][number];
  private readonly step: number;
  /** Of two for one command, the later counts. */
  private readonly commands: { command: SubmitCommand; text: string; place: FileLine }[] = [];

  /** `number` counts from 0 through all the queue statements. */
  constructor(
    description: SubmitDescription,
    private readonly submitter: Submitter,
    private readonly number: number,
    private readonly ignored: Ignored,
  ) {
    this.folder = submitter.folder;
    this.variables = submitter.variables;
    const batch = this.batch = description.batchOf(number), offset = number - batch.firstProcess;
    this.row = batch.rows[Math.floor(offset / batch.count)]!;
    this.step = offset % batch.count;
    this.takePairs(submitter.prepended);
    for (const setting of batch.commands) this.take(setting.key, setting.text, setting);
    this.takePairs(submitter.appended);
    batch.names.forEach((name, at) => this.take(name, this.row.values[at] ?? "", batch.place));
  }

  lookUp(key: string): string | undefined {
    const { batch, submitter } = this, at = batch.names.indexOf(key);
    if (at >= 0) return this.row.values[at] ?? "";
    return findIn(submitter.appended, key) ?? batch.settings.get(key)?.text ?? submitter.lookUp(key) ??
      this.automatic(key);
  }

  /** Expanded. A command that is empty counts as not given. */
  get(command: SubmitCommand): string | undefined {
    const found = this.find(command);
    return found && expand(found.text, this, found.place).trim() || undefined;
  }

  flag(command: SubmitCommand): boolean | undefined {
    const value = this.get(command);
    return value === undefined ? undefined : parseBoolean(value) ?? this.refuse(command, "must be true or false");
  }

  placeOf(command: SubmitCommand): FileLine {
    return this.find(command)?.place ?? this.batch.place;
  }

  refuse(command: SubmitCommand, text: string): never {
    return refuse(this.placeOf(command), `${command} ${text}`);
  }

  /**
   * Processes with the same text here are equally valid and make the same request, so only one of them need be checked.
   * It leaves out the plain words and paths in which nodes usually differ. Undefined if a request is an expression.
   */
  signature(): string | undefined {
    let signature = "";
    for (const { command, text, place } of this.commands) {
      const value = expand(text, this, place);
      if (WORDS_AND_PATHS.has(command) && !value.includes('"') && !value.includes("://")) continue;
      if (NUMBER_COMMAND.test(command) && !PLAIN_AMOUNT.test(value)) return undefined;
      if (command !== "arguments" || !PLAIN_ARGUMENTS.test(value)) signature += `${command}=${value}\n`;
    }
    return signature;
  }

  private find(wanted: SubmitCommand): { text: string; place: FileLine } | undefined {
    return this.commands.findLast(({ command }) => command === wanted);
  }

  private automatic(key: string): string | undefined {
    if (key === "process" || key === "procid") return `${this.number}`;
    if (key === "jobid") return `${this.submitter.cluster}.${this.number}`;
    if (key === "row" || key === "itemindex") return `${this.row.index}`;
    return key === "step" ? `${this.step}` : undefined;
  }

  private takePairs(pairs: readonly string[] = []): void {
    for (let at = 0; at < pairs.length; at += 2) this.take(pairs[at]!, pairs[at + 1]!, this.submitter.place);
  }

  private take(key: string, text: string, place: FileLine): void {
    const role = roleOf(key);
    if (role === "unsupported") refuseUnlessOff(key, expand(text, this, place), place);
    else if (role === "ignored") noteIgnored(this.ignored, key, place);
    else if (role !== "macro") this.commands.push({ command: role, text, place });
  }
}
