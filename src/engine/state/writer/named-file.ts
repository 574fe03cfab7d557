// Files that stay open for a whole run, while a task or the user may remove, rename or replace them.
import { Buffer } from "node:buffer";
import { dirname } from "node:path";
import { DroverError, trying } from "../../../base/errors.ts";
import { CHUNK_BYTES } from "../../protocol/messages.ts";
import { type AppendFile, type Disk, isOwnStream } from "../disk.ts";

/** Tells whether a name still leads to the file that was opened by it. */
export class NameCheck {
  private readonly refreshed = new Set<string>();

  constructor(private readonly disk: Disk) {}

  /** Tasks on other hosts have ended since the last batch, so what this host has cached about names may be stale. */
  beginBatch(): void {
    this.refreshed.clear();
  }

  leadsTo(name: string, file: AppendFile, mayUseCache = false): boolean {
    if (!file.isRegular || isOwnStream(file)) return true;
    if (!mayUseCache && !this.refreshed.has(name)) {
      this.refreshed.add(name);
      this.disk.refresh(name);
    }
    return this.disk.identityOf(name) === file.identity;
  }
}

export interface FileContext {
  readonly disk: Disk;
  readonly names: NameCheck;
  /** Closes a file without losing what has yet to be synced. */
  close(file: AppendFile): void;
  warn(text: string): void;
}

/** Writes go to whichever file has the name at that moment. */
export class FollowedFile {
  private file: AppendFile;

  /** With `isReadBack` the run needs what it has written, so the loss of the name is an error. */
  constructor(readonly name: string, private readonly context: FileContext, private readonly isReadBack = false) {
    this.file = context.disk.openToAppend(name);
  }

  current(): AppendFile {
    const { disk, names, close } = this.context;
    if (names.leadsTo(this.name, this.file)) return this.file;
    if (this.isReadBack) throw new DroverError(`${this.name} was removed or replaced during the run`);
    disk.makeFolder(dirname(this.name));
    const old = this.file;
    this.file = disk.openToAppend(this.name);
    close(old);
    return this.file;
  }

  append(bytes: Uint8Array | string): void {
    this.current().append(bytes);
  }

  sync(): void {
    this.file.sync();
  }

  close(): void {
    this.context.close(this.file);
  }
}

/** A file that is of use only as a whole. If it loses its name, a copy is put back under that name. */
export class StateFile {
  private file: AppendFile;
  private size: number;

  /** With `isReadByOffset`, a change of size by another program is an error. */
  constructor(readonly name: string, private readonly context: FileContext, private readonly isReadByOffset = false) {
    this.file = context.disk.openToAppend(name, true);
    this.size = this.file.size();
  }

  /** The cache will do between heartbeats, since whatever is written meanwhile is part of a later copy. */
  check(mayUseCache: boolean): void {
    if (!this.file.isRegular || isOwnStream(this.file)) return;
    const size = this.file.size();
    if (this.isReadByOffset && size !== this.size) throw new DroverError(`another program has changed ${this.name}`);
    if (size < this.size) this.context.warn(`another program has cut ${this.name} short; what it held is lost`);
    this.size = size;
    if (this.context.names.leadsTo(this.name, this.file, mayUseCache)) return;
    trying(`put back ${this.name}, which was removed or replaced`, () => this.restore());
    this.context.warn(`${this.name} was removed or replaced during the run, and has been put back`);
  }

  append(bytes: Uint8Array | string): void {
    this.check(true);
    this.file.append(bytes);
    this.size += Buffer.byteLength(bytes);
  }

  sync(): void {
    this.file.sync();
  }

  close(): void {
    this.file.close();
  }

  private restore(): void {
    const { disk } = this.context;
    disk.makeFolder(dirname(this.name));
    const copy = disk.openToAppend(`${this.name}.new`);
    copy.truncate(0);
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let offset = 0, count; (count = this.file.read(buffer, offset)) > 0; offset += count) {
      copy.append(buffer.subarray(0, count));
    }
    copy.sync();
    copy.close();
    disk.rename(`${this.name}.new`, this.name);
    const old = this.file;
    this.file = disk.openToAppend(this.name, true);
    old.close();
  }
}
