// A module's files. It sees a file system in memory whose root stands for its working folder: the declared inputs are
// copied in before it starts, and what it made or changed is copied out when it ends.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, relative, resolve } from "node:path";
import type { JSVirtualFile, MemFS } from "@wasmer/wasi";
import { DroverError, trying } from "../../base/errors.ts";
import { LARGEST_MEGABYTES, type Order } from "./order.ts";

interface FolderEntry {
  readonly path: string;
  readonly metadata: { filetype: { dir: boolean } };
}

const LARGEST_BYTES = LARGEST_MEGABYTES * 2 ** 20;

const digestOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");
const topOf = (path: string): string => join("/", path).split("/")[1]!;

/** Unless they say otherwise, paths are the module's own, from its root. */
export class Folder {
  /** The last file that the module looked for in vain although it is on disk. */
  undeclared: string | undefined;
  private readonly digests = new Map<string, string>();
  /** WASI does not tell /data from data, so the inputs decide which top folders are the machine's own. */
  private readonly absoluteTops: Set<string>;
  private readonly sources: string[];
  /** Never less than what the files take. */
  private claimedBytes = 0;

  constructor(private readonly order: Order, readonly fs: MemFS) {
    this.absoluteTops = new Set(order.inputs.filter(isAbsolute).map(topOf));
    this.sources = order.sources.map((source) => join("/", source));
  }

  load(): void {
    for (const input of this.order.inputs) {
      if (/^\.\.(\/|$)/.test(normalize(input))) {
        throw new DroverError(`the input ${input} is outside the working folder; give its absolute path`);
      }
      const path = resolve("/", input);
      if (this.onDisk(path) !== resolve(this.order.cwd, input)) {
        throw new DroverError(`a module cannot tell ${topOf(path)} from /${topOf(path)}; make both inputs absolute`);
      }
      trying(`read the input ${input}`, () => this.copyIn(path));
    }
    for (const source of this.sources) this.makeFolder(dirname(source));
  }

  /** Call before files grow. Throws if they would pass the limit. */
  claim(bytes: number): void {
    if (this.claimedBytes + bytes > LARGEST_BYTES) {
      const files = this.entriesUnder("/").filter(({ metadata }) => !metadata.filetype.dir);
      this.claimedBytes = files.reduce((sum, { path }) => sum + this.using(path, (file) => Number(file.size())), 0);
    }
    if ((this.claimedBytes += bytes) <= LARGEST_BYTES) return;
    throw new DroverError(`its files take more than ${LARGEST_MEGABYTES} MB, which is the limit for a WASI task`);
  }

  /** `keepsContent` says that the module would add to the file, and not replace it, if it were there. */
  beforeCreating(path: string, keepsContent: boolean): void {
    if (this.has(path)) return;
    if (existsSync(this.onDisk(dirname(path)))) this.makeFolder(dirname(path));
    if (keepsContent && !this.sources.includes(path) && existsSync(this.onDisk(path))) {
      throw new DroverError(`it would add to ${this.shown(path)}, which is not among its inputs`);
    }
  }

  isFile(path: string): boolean {
    return this.has(path) && !(this.fs.metadata(path) as FolderEntry["metadata"]).filetype.dir;
  }

  noteMissing(path: string): void {
    if (existsSync(this.onDisk(path))) this.undeclared = this.shown(path);
  }

  /** For each file to forward, its content if the module made it. */
  readSources(): (Uint8Array | undefined)[] {
    return this.sources.map((path) =>
      this.has(path) ? trying(`forward ${this.shown(path)}`, () => this.using(path, (file) => file.read())) : undefined
    );
  }

  save(): void {
    for (const { path, metadata } of this.entriesUnder("/")) {
      const isForwarded = this.sources.some((source) => source === path || source.startsWith(`${path}/`));
      if (isForwarded) continue;
      trying(`write ${this.shown(path)}`, () => {
        if (metadata.filetype.dir) return void mkdirSync(this.onDisk(path), { recursive: true });
        const bytes = this.using(path, (file) => file.read());
        if (this.digests.has(path) && this.digests.get(path) === digestOf(bytes)) return;
        mkdirSync(dirname(this.onDisk(path)), { recursive: true });
        writeFileSync(this.onDisk(path), bytes);
      });
    }
  }

  private onDisk(path: string): string {
    return this.absoluteTops.has(topOf(path)) ? path : resolve(this.order.cwd, `.${path}`);
  }

  private shown(path: string): string {
    return this.absoluteTops.has(topOf(path)) ? path : relative("/", path);
  }

  private has(path: string): boolean {
    try {
      return Boolean(this.fs.metadata(path));
    } catch {
      return false;
    }
  }

  private makeFolder(path: string): void {
    if (this.has(path)) return;
    this.makeFolder(dirname(path));
    this.fs.createDir(path);
  }

  private copyIn(path: string): void {
    const from = this.onDisk(path);
    if (from === this.order.modulePath || this.digests.has(path)) return;
    const stats = statSync(from);
    if (stats.isDirectory()) {
      this.makeFolder(path);
      for (const name of readdirSync(from)) this.copyIn(join(path, name));
    } else if (stats.isFile()) {
      this.claim(stats.size);
      this.makeFolder(dirname(path));
      const bytes = readFileSync(from);
      this.using(path, (file) => file.write(bytes), { write: true, create: true });
      this.digests.set(path, digestOf(bytes));
    } else throw new DroverError(`the input ${this.shown(path)} is neither a file nor a folder`);
  }

  /** Folders come before what is in them. */
  private entriesUnder(folder: string): FolderEntry[] {
    return (this.fs.readDir(folder) as FolderEntry[]).flatMap((entry) =>
      entry.metadata.filetype.dir ? [entry, ...this.entriesUnder(entry.path)] : entry
    );
  }

  private using<T>(path: string, use: (file: JSVirtualFile) => T, options: object = {}): T {
    const file = this.fs.open(path, options);
    try {
      file.seek(0);
      return use(file);
    } finally {
      file.free();
    }
  }
}
