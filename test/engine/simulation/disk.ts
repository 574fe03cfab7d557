// A disk that can lose what was not synced, tear a write, fill up, and kill its user in the middle of any change.
import { Buffer } from "node:buffer";
import { constants } from "node:os";
import type { AppendFile, Disk } from "../../../src/engine/state/disk.ts";
import type { Random } from "./random.ts";

const SECTOR_BYTES = 512;

/** Bytes appended, or the size that the file was cut to. */
type Change = Buffer | number;

function applied(parts: Buffer[], change: Change): Buffer[] {
  return typeof change === "number" ? [Buffer.concat(parts, change)] : [...parts, change];
}

class StoredFile {
  parts: Buffer[] = [];
  size = 0;
  syncedParts: Buffer[] = [];
  unsynced: Change[] = [];
  isNameSynced = false;

  get bytes(): Buffer {
    if (this.parts.length !== 1) this.parts = [Buffer.concat(this.parts)];
    return this.parts[0]!;
  }

  change(change: Change): void {
    this.parts = applied(this.parts, change);
    this.size = typeof change === "number" ? change : this.size + change.length;
    this.unsynced.push(change);
  }

  sync(): void {
    [this.syncedParts, this.unsynced, this.isNameSynced] = [this.parts, [], true];
  }
}

export interface DiskFaults {
  /** The process dies during its change with this number, from 0. */
  readonly diesAtChange: number;
  /** From this change on, no file whose path holds `fullPaths` grows past the sector that it ends in. */
  readonly fullAtChange: number;
  readonly fullPaths: string;
  onDeath(): void;
  onSync(): void;
  /** Before each change but a sync. */
  onWrite?(): void;
}

function isStateFile(path: string): boolean {
  return /\.(rescue|journal)$/.test(path);
}

export class SimulatedDisk {
  private readonly files = new Map<string, StoredFile>();

  constructor(private readonly random: Random, private readonly trace: ((text: string) => void) | undefined) {}

  read(path: string): Buffer {
    return this.files.get(path)?.bytes ?? Buffer.alloc(0);
  }

  /** Another program adds to the file. */
  appendForeign(path: string, text: string): void {
    const file = this.fileAt(path);
    file.change(Buffer.from(text));
    file.sync();
  }

  /** Each file keeps what was synced and any beginning of the rest. With `leavesHoles`, state files may get zeros. */
  losePower(leavesHoles: boolean): void {
    const { random } = this;
    for (const [path, file] of this.files) {
      if (!file.isNameSynced && random.chance(0.3)) this.files.delete(path);
      const changes = file.unsynced;
      const kept = random.pick([0, changes.length, random.integer(0, changes.length)]);
      [file.parts, file.unsynced] = [file.syncedParts, []];
      file.size = file.bytes.length;
      for (const change of changes.slice(0, kept)) {
        const isHole = leavesHoles && isStateFile(path) && typeof change !== "number" && random.chance(0.2);
        file.change(isHole ? Buffer.from(change).fill(0, random.integer(0, change.length)) : change);
      }
      const next = changes[kept];
      if (typeof next === "object") file.change(this.torn(path, file, next));
      file.sync();
      this.trace?.(`power loss: ${path} ${this.files.has(path) ? `keeps ${file.size} bytes` : "is gone"}`);
    }
  }

  /** The disk as one process sees it. Once that has died, its calls change nothing. */
  mount(faults: DiskFaults): Disk {
    let changes = 0;
    /** `partly` is what a death in the middle of it leaves. */
    const change = (what: string, action: () => void, partly?: () => void): void => {
      if (changes++ < faults.diesAtChange) {
        this.trace?.(`disk: ${what}`);
        if (!what.startsWith("sync")) faults.onWrite?.();
        return action();
      }
      if (changes === faults.diesAtChange + 1) {
        this.trace?.(`disk: dies in ${what}`);
        partly?.();
        faults.onDeath();
      }
      throw new Error("the process is dead");
    };
    const openToAppend = (path: string): AppendFile => {
      if (!this.files.has(path)) change(`create ${path}`, () => this.fileAt(path));
      const file = this.fileAt(path);
      const append = (bytes: Buffer): void => {
        const isFull = changes > faults.fullAtChange && path.includes(faults.fullPaths);
        const room = isFull ? -file.size & (SECTOR_BYTES - 1) : Infinity;
        file.change(bytes.length > room ? bytes.subarray(0, room) : bytes);
        if (bytes.length > room) throw Object.assign(new Error("full"), { errno: -constants.errno.ENOSPC });
      };
      return {
        path,
        isRegular: true,
        identity: path,
        size: () => file.size,
        read: (buffer, offset) => offset >= file.size ? 0 : file.bytes.copy(buffer, 0, offset),
        append(data): void {
          const bytes = Buffer.from(data);
          change(`append ${bytes.length} at ${file.size} to ${path}`, () => append(bytes), () => tear(path, bytes));
        },
        truncate: (size) => change(`cut ${path} to ${size}`, () => file.change(size)),
        sync: () => change(`sync ${path}`, () => (file.sync(), faults.onSync())),
        close: () => {},
      };
    };
    const tear = (path: string, bytes: Buffer): void => {
      const file = this.fileAt(path);
      file.change(this.torn(path, file, bytes));
    };
    return {
      openToAppend,
      openToRead: (path) => {
        const bytes = this.files.get(path)?.bytes;
        return bytes && {
          size: () => bytes.length,
          read: (buffer, offset) => offset >= bytes.length ? 0 : bytes.copy(buffer, 0, offset),
          close: () => {},
        };
      },
      identityOf: (path) => this.files.has(path) ? path : undefined,
      refresh: () => {},
      makeFolder: () => {},
      rename: (from, to) =>
        change(`rename ${from}`, () => {
          this.files.set(to, this.fileAt(from));
          this.files.delete(from);
        }),
    };
  }

  private fileAt(path: string): StoredFile {
    if (!this.files.has(path)) this.files.set(path, new StoredFile());
    return this.files.get(path)!;
  }

  /** Kernels tear writes at the end of a sector. State files must survive worse, so they tear anywhere. */
  private torn(path: string, { size }: StoredFile, bytes: Buffer): Buffer {
    const end = size + this.random.integer(0, bytes.length);
    return bytes.subarray(0, Math.max(0, (isStateFile(path) ? end : end - end % SECTOR_BYTES) - size));
  }
}
