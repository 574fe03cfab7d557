// The files that tasks say they read and write, and the edges that follow from that. Files are numbers, like tasks.
// A path may be a folder, and then stands for everything inside it.
import { resolve } from "node:path";
import { IntColumn } from "../../base/column.ts";
import { Refusal } from "../../base/errors.ts";
import { shortPath } from "../../base/short-path.ts";
import { type Core, NONE } from "./core.ts";
import type { FileOptions } from "./task.ts";

/** A task's entry in `lists` has these numbers, then the files that it reads, then those that it writes. */
const Entry = { readCount: 0, writeCount: 1, warnsOfChanges: 2, files: 3 } as const;

export class DeclaredFiles {
  /** Where relative paths start. */
  folder: string;
  /** How many tasks name files. */
  taskCount = 0;
  /** By task: where its entry starts, or 0. */
  private readonly entries = new IntColumn();
  private readonly lists = new IntColumn();
  /** By file, each a task's number plus 1: its writer, the writer of something inside it, and its first reader. */
  private readonly writers = new IntColumn();
  private readonly writersInside = new IntColumn();
  private readonly firstReaders = new IntColumn();
  /** By task, the files that others read inside the folders that it writes. */
  private readonly readInsideOutputs = new Map<number, Set<number>>();
  /** The tasks below this number have their edges. */
  private linkedCount = 0;

  /** `nameOf` words a task for a message. */
  constructor(private readonly core: Core, private readonly nameOf: (task: number) => string, folder: string = ".") {
    this.folder = resolve(folder);
    this.lists.push(0);
  }

  /** Throws a Refusal, worded to follow the task's id, if the files cannot go with those declared so far. */
  check({ reads = [], writes = [], cwd }: FileOptions, isInstant = false): [read: number[], written: number[]] {
    const read = this.numbersOf(reads, cwd), written = this.numbersOf(writes, cwd);
    if (isInstant && read.length + written.length > 0) throw new Refusal("it runs nothing, so it can name no files");
    this.refuseOverlap(read, written);
    for (const file of written) this.refuseOtherUsers(file);
    return [read, written];
  }

  /** Throws as `check` does. A task's files are declared once, and further calls for it do nothing. */
  declare(task: number, options: FileOptions, isInstant = false): void {
    if (this.has(task)) return;
    const { lists } = this, [read, written] = this.check(options, isInstant);
    if (read.length + written.length === 0) return;
    this.taskCount++;
    this.entries.set(task, lists.length);
    lists.push(read.length);
    lists.push(written.length);
    lists.push(options.warnsOfChanges ? 1 : 0);
    for (const file of read) {
      lists.push(file);
      if (this.firstReaders.get(file) === 0) this.firstReaders.set(file, task + 1);
    }
    for (const file of written) {
      lists.push(file);
      this.writers.set(file, task + 1);
      for (let above = this.above(file); above !== NONE && !this.writersInside.get(above); above = this.above(above)) {
        this.writersInside.set(above, task + 1);
      }
    }
  }

  /** Gives an edge from each writer to each of its readers that was declared since the last call. */
  link(addEdge: (writer: number, reader: number) => void): void {
    const folderReaders = new Map<number, number[]>();
    const first = this.linkedCount;
    this.linkedCount = this.entries.length;
    for (let task = first; task < this.linkedCount; task++) {
      for (const file of this.readsOf(task)) {
        const writer = this.writerOf(file);
        if (writer !== NONE && this.writers.get(file) === 0) {
          this.readInsideOutputs.set(writer, (this.readInsideOutputs.get(writer) ?? new Set<number>()).add(file));
        }
        if (writer !== NONE) addEdge(writer, task);
        else if (this.writersInside.get(file) && !folderReaders.get(file)?.push(task)) folderReaders.set(file, [task]);
      }
    }
    for (let task = 0; task < this.linkedCount && folderReaders.size > 0; task++) {
      for (const folder of this.withFolders(this.writesOf(task))) {
        for (const reader of folderReaders.get(folder) ?? []) addEdge(task, reader);
      }
    }
  }

  has(task: number): boolean {
    return this.entries.get(task) !== 0;
  }

  /** See `FileOptions`. */
  warnsOfChanges(task: number): boolean {
    return this.has(task) && this.lists.get(this.entries.get(task) + Entry.warnsOfChanges) === 1;
  }

  readsOf(task: number): number[] {
    const entry = this.entries.get(task);
    return entry === 0 ? [] : this.lists.slice(entry + Entry.files, this.lists.get(entry + Entry.readCount));
  }

  writesOf(task: number): number[] {
    const { lists } = this, entry = this.entries.get(task);
    if (entry === 0) return [];
    return lists.slice(entry + Entry.files + lists.get(entry + Entry.readCount), lists.get(entry + Entry.writeCount));
  }

  /** What must exist for the task to be done: what it writes, and whatever other tasks read inside that. */
  expectedOf(task: number): number[] {
    const inside = this.readInsideOutputs.size > 0 ? this.readInsideOutputs.get(task) : undefined;
    return inside ? [...this.writesOf(task), ...inside] : this.writesOf(task);
  }

  /** Relative to `folder` if it lies inside that. */
  pathOf(file: number): string {
    return this.joinedPaths([file]);
  }

  /** The paths of one or more files, with a NUL between each two. */
  joinedPaths(files: readonly number[]): string {
    const { core, core: { exports } } = this;
    const length = exports.joinPaths(core.post(new Uint8Array(new Int32Array(files).buffer)));
    return core.textAt(exports.joinedPathsAddress(), length);
  }

  /** No task writes it, anything inside it or a folder above it. */
  isSource(file: number): boolean {
    return this.writerOf(file) === NONE && this.writersInside.get(file) === 0;
  }

  /** Gives a test of whether `reader` reads anything that another task writes. */
  readsFrom(reader: number): (writer: number) => boolean {
    const read = new Set(this.readsOf(reader)), writers = new Set(read.values().map((file) => this.writerOf(file)));
    return (writer) => writers.has(writer) || !this.withFolders(this.writesOf(writer)).isDisjointFrom(read);
  }

  private above(file: number): number {
    return this.core.exports.folderOfPath(file);
  }

  private withFolders(files: readonly number[]): Set<number> {
    const found = new Set(files);
    for (const file of found) if (this.above(file) !== NONE) found.add(this.above(file));
    return found;
  }

  /** The task that writes the file or a folder above it, or NONE. */
  private writerOf(file: number): number {
    while (file !== NONE && this.writers.get(file) === 0) file = this.above(file);
    return file === NONE ? NONE : this.writers.get(file) - 1;
  }

  private numbersOf(paths: readonly string[], cwd: string | undefined): number[] {
    if (paths.length === 1) return [this.numberOf(paths[0]!, cwd)];
    return [...new Set(paths.map((path) => this.numberOf(path, cwd)))];
  }

  private numberOf(path: string, cwd: string | undefined): number {
    return this.core.exports.addPath(this.core.post(shortPath(path, cwd, this.folder)));
  }

  /** Such a task would change its own input, and so never be up to date. */
  private refuseOverlap(read: readonly number[], written: readonly number[]): void {
    this.refuseInside(written, "writes", read, "reads");
    this.refuseInside(read, "reads", written, "writes");
  }

  private refuseInside(inner: readonly number[], verb: string, outer: readonly number[], outerVerb: string): void {
    const outerSet = outer.length > 1 ? new Set(outer) : undefined;
    for (const file of inner) {
      let found = file;
      while (found !== NONE && !(outerSet?.has(found) ?? found === outer[0])) found = this.above(found);
      if (found === NONE) continue;
      const what = found === file
        ? `it both reads and writes ${this.pathOf(file)}`
        : `it ${verb} ${this.pathOf(file)}, inside the folder ${this.pathOf(found)} that it ${outerVerb}`;
      throw new Refusal(`${what}, so it would never be up to date`);
    }
  }

  /** Refuses a second writer, and a writer that comes too late for a reader that may have run already. */
  private refuseOtherUsers(file: number): void {
    const refuse = (other: number, verb: string, used: number, advice = ""): never => {
      const what = used === file ? "it" : used === NONE ? "a file inside it" : `the folder ${this.pathOf(used)}`;
      throw new Refusal(`it writes ${this.pathOf(file)}, but ${this.nameOf(other - 1)} ${verb} ${what}${advice}`);
    };
    for (let used = file; used !== NONE; used = this.above(used)) {
      const writer = this.writers.get(used), reader = this.firstReaders.get(used);
      if (writer !== 0) refuse(writer, "also writes", used);
      if (reader !== 0 && reader <= this.linkedCount) refuse(reader, "reads", used, "; add the writer first");
    }
    if (this.writersInside.get(file) !== 0) refuse(this.writersInside.get(file), "also writes", NONE);
  }
}
