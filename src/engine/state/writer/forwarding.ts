// Appends forwarded data exactly once. The order is: intent in the journal, synced; then the data; then DONE.
import { Buffer } from "node:buffer";
import { causeOf, DroverError } from "../../../base/errors.ts";
import { absolutePath } from "../../../base/working-folder.ts";
import { type AppendFile, type Disk, isOwnStream } from "../disk.ts";
import type { BlockRow } from "../journal-records.ts";
import { recognise } from "../take-back.ts";
import type { Commits } from "./commits.ts";
import type { AttemptIntent, BlockIntent } from "./requests.ts";
import type { Targets } from "./targets.ts";

/** Fails the attempt and not the run. */
export class ForwardingFailure extends Error {
  constructor({ size, target }: BlockIntent, cause: unknown) {
    super(`Error writing ${size} bytes to ${target}: ${causeOf(cause)}`);
  }
}

/** Where the journal says that each block will start; undefined for a block that is there already. */
type Offsets = (number | undefined)[];

interface WrittenBlock {
  readonly intent: BlockIntent;
  readonly file: AppendFile;
  readonly start: number;
  end: number;
}

function canTakeBack(file: AppendFile): boolean {
  return file.isRegular && !isOwnStream(file);
}

/** A target in the working folder goes by its relative path, so a copy of that folder never cuts the original. */
function rowOf(id: string, file: AppendFile, offset: number, { target, size, crc, head }: BlockIntent): BlockRow {
  const folder = `${absolutePath()}/`;
  const path = !target.startsWith("/") && file.path.startsWith(folder) ? file.path.slice(folder.length) : file.path;
  return [id, path, offset, size, crc, Buffer.from(head)];
}

export class Forwarding {
  /** In the order in which they will be stored. */
  private readonly announced = new Set<AttemptIntent>();
  private readonly planned = new Map<AttemptIntent, Offsets | ForwardingFailure>();
  private current: { attempt: AttemptIntent; offsets: Offsets } | undefined;
  private written: WrittenBlock[] = [];

  constructor(
    private readonly disk: Disk,
    private readonly targets: Targets,
    private readonly commits: Commits,
    private readonly warn: (text: string) => void,
  ) {}

  announce(attempts: readonly AttemptIntent[]): void {
    for (const attempt of attempts) this.announced.add(attempt);
  }

  /** Turns to the next announced attempt. Throws a ForwardingFailure if one of its targets cannot be opened. */
  begin(): void {
    const attempt = this.announced.values().next().value!;
    if (!this.planned.has(attempt)) this.plan();
    const offsets = this.planned.get(attempt)!;
    this.announced.delete(attempt);
    this.planned.delete(attempt);
    if (offsets instanceof ForwardingFailure) throw offsets;
    this.current = { attempt, offsets };
  }

  /** Appends the next piece of a block, or throws a ForwardingFailure. */
  write(index: number, bytes: Uint8Array): void {
    const { attempt, offsets } = this.current!;
    const intent = attempt.blocks[index]!;
    if (offsets[index] === undefined) return;
    this.guarded(intent, () => {
      if (this.written.at(-1)?.intent !== intent) this.beginBlock(attempt.id, intent, offsets[index]!);
      const block = this.written.at(-1)!;
      block.end += bytes.length;
      this.commits.noteWritten(block.file, bytes.length);
      block.file.append(bytes);
      if (!this.targets.isCurrent(intent.target)) throw new Error("it was removed or replaced meanwhile");
    });
  }

  /** Unless the attempt is done, takes back all that it has written. */
  end(isDone: boolean): void {
    const { written } = this;
    this.written = [];
    if (isDone || written.length === 0) return;
    this.planned.clear();
    for (const { intent, file: { identity }, start, end } of written.reverse()) {
      const file = this.targets.latest(intent.target);
      if (!canTakeBack(file) || file.identity !== identity || file.size() > end || file.size() <= start) continue;
      file.truncate(start);
      // Otherwise a crash could bring the bytes back under a later block's intent.
      file.sync();
    }
  }

  /** Puts the intents of as many announced attempts as it can on record, with one sync. */
  private plan(): void {
    const ends = new Map<string, number>();
    const rows: BlockRow[] = [];
    for (const attempt of this.announced) {
      if (ends.size >= this.targets.capacity) break;
      try {
        const files = attempt.blocks.map((intent) =>
          this.guarded(intent, () => {
            const file = this.targets.use(intent.target);
            if (!ends.has(file.path)) ends.set(file.path, file.size());
            return file;
          })
        );
        const standing = [...attempt.standing];
        this.planned.set(
          attempt,
          attempt.blocks.map((intent, index) => {
            const file = files[index]!;
            if (!canTakeBack(file)) return 0;
            if (this.isStanding(attempt.id, file, intent, standing)) return undefined;
            const offset = ends.get(file.path)!;
            ends.set(file.path, offset + intent.size);
            rows.push(rowOf(attempt.id, file, offset, intent));
            return offset;
          }),
        );
      } catch (error) {
        if (!(error instanceof ForwardingFailure)) throw error;
        this.planned.set(attempt, error);
      }
    }
    if (rows.length > 0) this.commits.recordIntents(rows);
  }

  private beginBlock(id: string, intent: BlockIntent, plannedStart: number): void {
    const file = this.targets.get(intent.target);
    const start = file.size();
    if (canTakeBack(file) && start !== plannedStart) {
      // Another program has changed the file, so the offsets in the journal are wrong from here on.
      this.planned.clear();
      this.commits.recordIntents([rowOf(id, file, start, intent)]);
    }
    this.written.push({ intent, file, start, end: start });
  }

  private isStanding(id: string, file: AppendFile, intent: BlockIntent, standing: BlockRow[]): boolean {
    const same = standing.findIndex(([, path, , size, crc]) =>
      path === file.path && size === intent.size && crc === intent.crc
    );
    if (same >= 0 && this.isStillThere(standing.splice(same, 1)[0]!, intent)) return true;
    if (same < 0 && standing.some(([, path]) => path === file.path)) {
      this.warn(`${intent.target} keeps what an earlier run of task ${id} forwarded, and now gets its new data too`);
    }
    return false;
  }

  /** A task of this run may have removed or rewritten the file since the block was found in it. */
  private isStillThere(row: BlockRow, { target }: BlockIntent): boolean {
    const file = this.disk.openToRead(target);
    try {
      return file !== undefined && file.size() >= row[2] + row[3] && recognise(file, row, row[3]) === "whole";
    } finally {
      file?.close();
    }
  }

  /** A DroverError comes from syncing some other file, and ends the run. */
  private guarded<T>(intent: BlockIntent, action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw error instanceof DroverError ? error : new ForwardingFailure(intent, error);
    }
  }
}
