// State shared while one JDL file and its nodes are loaded: parsed files, notices, warnings and the evaluation budget.
import { dirname, relative, resolve } from "node:path";
import { causeOf, Refusal, trying } from "../../base/errors.ts";
import { FUNCTION_NAMES, isFunction } from "../classad/functions.ts";
import { type ParseListener, parseRecord } from "../classad/parser.ts";
import { located, quoted, refuse, type SourcePlace, SourceText } from "../classad/source.ts";
import type { Attribute, Expression, RecordExpression } from "../classad/syntax.ts";
import { KNOWN, suggestion, type Use, WHERE_IT_BELONGS } from "./attributes.ts";
import type { Files } from "./files.ts";
import type { PlanSnapshot } from "./job.ts";
import { MAX_WARNINGS, STEPS_PER_FILE } from "./limits.ts";
import type { PlacedString, ReadContext } from "./reader.ts";

export type LoadSettings = Pick<PlanSnapshot, "path" | "options" | "time" | "seed" | "command">;

const CONDOR_LINE = /^[ \t]*(?:universe[ \t]*=|queue(?:[ \t]*$|[ \t]+[\w$]))/im;

export function unknownFunction({ name }: { name: string }): string {
  const hint = suggestion(name, FUNCTION_NAMES);
  return `there is no function ${quoted(name)}, so this gives error${hint ? `; ${hint}` : ""}`;
}

function isBlank(expression: Expression): boolean {
  if (expression.kind === "list") return expression.items.every(isBlank);
  if (expression.kind === "record") return expression.attributes.size === 0;
  return expression.kind === "literal" && typeof expression.value === "string" && expression.value.trim() === "";
}

const COMMENT_OR_STRING = /#.*|\/\/.*|\/\*[^]*?(?:\*\/|$)|"(?:[^"\\]|\\[^])*"?/g;

/** Old files have Latin-1 in their comments, which does no harm. In a string it would name another file. */
function refuseUndecodedString(source: SourceText): void {
  for (const { 0: token, index } of source.text.matchAll(COMMENT_OR_STRING)) {
    const offset = token.startsWith('"') ? token.indexOf("\ufffd") : -1;
    if (offset >= 0) refuse({ source, at: index + offset }, "this string is not valid UTF-8", "save the file as UTF-8");
  }
}

export class Loading implements ReadContext {
  readonly notices = new Map<string, string>();
  readonly warnings = new Set<string>();
  readonly cwd: string;
  readonly time: number;
  readonly seed: number;
  stepsLeft = STEPS_PER_FILE;
  private readonly parsed = new Map<string, RecordExpression>();
  private readonly folders = new Map<SourceText, string[]>();
  private readonly referenced = new Set<string>();
  private readonly unknown: Attribute[] = [];
  private readonly checked = new Set<RecordExpression>();

  private readonly listener: ParseListener = {
    repeated: (attribute) => this.warn(attribute, `${attribute.name} is set again; this last value is used`),
    referenced: (key) => this.referenced.add(key),
    called: (call) => isFunction(call.key) || this.hasWarnedEnough || this.warn(call, unknownFunction(call)),
  };

  constructor(readonly settings: LoadSettings, readonly files: Files) {
    ({ time: this.time, seed: this.seed, options: { cwd: this.cwd } } = settings);
  }

  /** `namedAt` is the place in another file that refers to this one, for error messages. */
  read(name: string, namedAt?: SourcePlace): SourceText {
    const path = resolve(this.cwd, name);
    const read = (): SourceText => new SourceText(name, this.files.text(path));
    const source = namedAt ? this.onDisk(namedAt, name, read) : trying(`read ${name}`, read, Refusal);
    if (this.files.notUtf8.has(path)) refuseUndecodedString(source);
    return source;
  }

  parse(name: string, namedAt?: SourcePlace): RecordExpression {
    let record = this.parsed.get(name);
    if (record) return record;
    const source = this.read(name, namedAt);
    try {
      record = parseRecord(source, this.listener);
    } catch (error) {
      const condor = CONDOR_LINE.exec(source.text);
      if (!condor || source.text.includes(";\n")) throw error;
      const hint = 'drover reads gLite JDL, as in: Executable = "run.sh"; Arguments = "-n 4";';
      refuse({ source, at: condor.index }, "this is an HTCondor submit file", hint);
    }
    this.parsed.set(name, record);
    return record;
  }

  /** A short name for a file that was found, from which `parse` finds it again. */
  nameOf(path: string): string {
    const name = relative(this.cwd, path);
    return name.startsWith("..") ? path : name;
  }

  /** Where a relative path is tried: here, beside the file that holds it, and beside the submitted file. */
  foldersFor({ source }: SourcePlace): string[] {
    let folders = this.folders.get(source);
    if (!folders) {
      const holders = this.settings.options.collection ? [source.name] : [source.name, this.settings.path];
      folders = [...new Set([this.cwd, ...holders.map((name) => dirname(resolve(this.cwd, name)))])];
      this.folders.set(source, folders);
    }
    return folders;
  }

  /** The files that `path` names in the first of `folders` that has any. */
  find({ place }: PlacedString, path: string, folders: string[], { withFolders = false } = {}): readonly string[] {
    for (const folder of folders) {
      const paths = this.onDisk(place, path, () => this.files.find(folder, path, { withFolders }));
      if (paths.length > 0) return paths;
    }
    return [];
  }

  onDisk<T>(place: SourcePlace, name: string, action: () => T): T {
    try {
      return action();
    } catch (error) {
      return refuse(place, `cannot read ${quoted(name)}: ${causeOf(error)}`);
    }
  }

  spend(steps: number, place: SourcePlace): void {
    this.stepsLeft -= steps;
    if (this.stepsLeft < 0) {
      refuse(place, "the file as a whole takes too many steps to evaluate", "simplify or split it");
    }
  }

  /** One notice for each `topic`, however many nodes it applies to. */
  notice(topic: string, place: SourcePlace, message: string): void {
    if (!this.notices.has(topic)) this.notices.set(topic, located(place, message));
  }

  get hasWarnedEnough(): boolean {
    return this.warnings.size > MAX_WARNINGS;
  }

  warn(place: SourcePlace, message: string): void {
    if (this.hasWarnedEnough) return;
    const line = located(place, message);
    if (this.warnings.size < MAX_WARNINGS || this.warnings.has(line)) this.warnings.add(line);
    else this.warnings.add(located(place, "further warnings are left out"));
  }

  /** Reports the attributes of a record that have no effect, given what the record is used as. */
  checkAttributes(record: RecordExpression, uses: readonly Use[]): void {
    if (this.checked.has(record)) return;
    this.checked.add(record);
    for (const [key, attribute] of record.attributes) {
      const known = KNOWN.get(key);
      if (!known || (known.use && !uses.includes(known.use))) this.unknown.push(attribute);
      else if (known.ignoredBecause && !isBlank(attribute.expression)) {
        this.notice(key, attribute, `${attribute.name} is ignored: ${known.ignoredBecause}`);
      }
    }
  }

  /** Warns of unknown attributes. That must come last, because one is fine if any expression refers to it. */
  finish(): void {
    const names = [...KNOWN.values()].map((known) => known.name);
    for (const attribute of this.unknown) {
      const key = attribute.name.toLowerCase();
      if (this.referenced.has(key) || this.hasWarnedEnough) continue;
      const use = KNOWN.get(key)?.use;
      const hint = use ? WHERE_IT_BELONGS[use] : suggestion(key, names);
      const problem = use ? "has no effect here" : "is not a known attribute, and nothing reads it";
      this.warn(attribute, `${attribute.name} ${problem}${hint ? `; ${hint}` : ""}`);
    }
    this.stepsLeft = Infinity;
  }
}
