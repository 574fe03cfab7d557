// Reads HTCondor's text files, and words the messages that point into them.
import { isAbsolute, join } from "node:path";
import { crc32 } from "../../../ffi/checksum.ts";
import { Refusal } from "../../base/errors.ts";
import { readUserFile, sizeLimit, Unreadable } from "../../base/read-file.ts";
import { Problems } from "../problems.ts";
import { checkText } from "../text-file.ts";

const FILE_LIMIT = sizeLimit(500, "an HTCondor file");
/** Of includes and splices. */
export const DEEPEST_NESTING = 50;

export interface FileLine {
  readonly file: string;
  readonly line: number;
}

export function refuse({ file, line }: FileLine, text: string): never {
  throw new Problems(file).fatal(line, text);
}

/** Stays relative if both are, so that messages are short and a workflow's folder can be moved. */
export function pathFrom(folder: string, path: string): string {
  return folder === "." || isAbsolute(path) ? path : join(folder, path);
}

/** A file that another one names could not be read. Something in the workflow may yet write it. */
export class MissingFile extends Refusal {}

export interface SourceFile {
  readonly path: string;
  readonly text: string;
  readonly checksum: number;
}

export function readSource(path: string, namedAt?: FileLine): SourceFile {
  try {
    const bytes = readUserFile(path, FILE_LIMIT), problems = new Problems(path);
    checkText(bytes, 1, problems);
    problems.throwIfAny();
    return { path, text: bytes.toString().replace(/^\uFEFF/, ""), checksum: crc32(bytes) };
  } catch (error) {
    if (!(error instanceof Unreadable) || !namedAt) throw error;
    throw new MissingFile(`${namedAt.file}:${namedAt.line}: ${error.message}`);
  }
}

/** Gives a text line by line. As a FileLine it is the start of the last line that `next` gave. */
export class Lines implements FileLine {
  line: number;
  private linesRead: number;
  private offset = 0;

  constructor(readonly file: string, private readonly text: string, firstLine = 1) {
    this.line = this.linesRead = firstLine - 1;
  }

  get place(): FileLine {
    return { file: this.file, line: this.line };
  }

  /** The next line as it stands, without the space around it. */
  nextRaw(): string | undefined {
    const { text, offset } = this;
    if (offset >= text.length) return undefined;
    this.offset = text.indexOf("\n", offset) + 1 || text.length + 1;
    this.linesRead++;
    return text.slice(offset, this.offset - 1).trim();
  }

  /** The next line that is no comment and not blank. One that ends in a backslash goes on in the next. */
  next(): string | undefined {
    let text = this.nextRaw();
    while (text === "" || text?.startsWith("#")) text = this.nextRaw();
    this.line = this.linesRead;
    if (!text?.endsWith("\\")) return text;
    const parts: string[] = [];
    while (text?.endsWith("\\")) {
      parts.push(text.slice(0, -1));
      do text = this.nextRaw(); while (text?.startsWith("#"));
    }
    return (parts.join("") + (text ?? "")).trim();
  }

  /** The lines before the one that starts with `closer`, and what follows it on that line. */
  blockUntil(closer: string): { lines: string[]; firstLine: number; rest: string } {
    const lines: string[] = [], firstLine = this.linesRead + 1;
    for (let text; (text = this.nextRaw()) !== undefined; lines.push(text)) {
      if (text.startsWith(closer)) return { lines, firstLine, rest: text.slice(closer.length) };
    }
    return refuse(this, `the block that starts here has no closing line with ${closer}`);
  }
}

/** What has no meaning outside an HTCondor pool. Each kind is told in one note, however often it occurs. */
export class Ignored {
  private readonly found = new Map<string, { place: FileLine; names: Map<string, string> }>();
  private readonly told = new Set<string>();

  add(why: string, name: string, { file, line }: FileLine): void {
    if (!this.found.has(why)) this.found.set(why, { place: { file, line }, names: new Map() });
    this.found.get(why)!.names.set(name.toLowerCase(), name);
  }

  takeNotes(): string[] {
    const notes = [...this.found].flatMap(([why, { place, names }]) => {
      const news = [...names].filter(([key]) => !this.told.has(key));
      for (const [key] of news) this.told.add(key);
      const list = news.map(([, name]) => name).join(", ");
      return news.length > 0 ? `${place.file}:${place.line}: ignoring ${list}: ${why}` : [];
    });
    this.found.clear();
    return notes;
  }
}
