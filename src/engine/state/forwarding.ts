// Appends forwarded data exactly once. The order is: intent in the journal, synced; then the data; then DONE.
import { Buffer } from "node:buffer";
import process from "node:process";
import { causeOf, DroverError } from "../../base/errors.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import { type ForwardPayload, HEAD_BYTES } from "../protocol/messages.ts";
import type { Commits } from "./commits.ts";
import { type AppendFile, isOwnStream } from "./disk.ts";
import { type BlockRow, Frame } from "./journal-records.ts";
import { type Puller, StreamLost } from "./puller.ts";
import type { RunState } from "./recovery.ts";
import type { Targets } from "./targets.ts";

const ATTEMPTS_PER_GROUP = 4096;

/** Fails the attempt and not the run. */
export class ForwardingFailure extends Error {
  constructor({ size, target }: ForwardPayload, cause: unknown) {
    super(`Error writing ${size} bytes to ${target}: ${causeOf(cause)}`);
  }
}

function canTakeBack(file: AppendFile): boolean {
  return file.isRegular && !isOwnStream(file);
}

/** A target in the working folder goes by its relative path, so a copy of that folder never cuts the original. */
function intentOf(id: string, file: AppendFile, offset: number, forward: ForwardPayload): BlockRow {
  const { target, size, crc, head, bytes } = forward;
  const folder = `${process.cwd()}/`;
  const path = !target.startsWith("/") && file.path.startsWith(folder) ? file.path.slice(folder.length) : file.path;
  return [id, path, offset, size, crc, Buffer.from(head ?? bytes.subarray(0, HEAD_BYTES))];
}

export class Forwarding {
  /** The offsets that the journal has promised; undefined for a block that needs none or is there already. */
  private readonly planned = new Map<EndedAttempt, (number | undefined)[] | ForwardingFailure>();

  constructor(
    private readonly state: RunState,
    private readonly targets: Targets,
    private readonly commits: Commits,
    private readonly puller: Puller,
    private readonly warn: (text: string) => void,
  ) {}

  isPlanned(attempt: EndedAttempt): boolean {
    return this.planned.has(attempt);
  }

  /** Puts the intents of as many waiting attempts as it can on record, with one sync. */
  plan(queue: Iterable<EndedAttempt>): void {
    const ends = new Map<string, number>();
    const intents: BlockRow[] = [];
    for (const attempt of queue) {
      const forwards = attempt.result.details?.forwards;
      if (!forwards) continue;
      if (ends.size >= this.targets.capacity || this.planned.size >= ATTEMPTS_PER_GROUP) break;
      try {
        const files = forwards.map((forward) =>
          this.guarded(forward, () => {
            const file = this.targets.use(forward.target);
            if (!ends.has(file.path)) ends.set(file.path, file.size());
            return file;
          })
        );
        const standing = [...this.state.standingBlocks.of(attempt.id)];
        this.planned.set(
          attempt,
          forwards.map((forward, at) => {
            const file = files[at]!;
            if (!canTakeBack(file)) return 0;
            if (this.isStanding(attempt, file, forward, standing)) return undefined;
            const offset = ends.get(file.path)!;
            ends.set(file.path, offset + forward.size);
            intents.push(intentOf(attempt.id, file, offset, forward));
            return offset;
          }),
        );
      } catch (error) {
        if (!(error instanceof ForwardingFailure)) throw error;
        this.planned.set(attempt, error);
      }
    }
    if (intents.length > 0) this.record(intents);
  }

  /** Writes all of a planned attempt's blocks or, by throwing, none. Returns how to take them back. */
  *write(attempt: EndedAttempt): Generator<void, () => void> {
    const offsets = this.planned.get(attempt)!;
    this.planned.delete(attempt);
    if (offsets instanceof ForwardingFailure) throw offsets;
    const written: { forward: ForwardPayload; start: number; end: number }[] = [];
    const undo = (): void => this.undo(written);
    try {
      for (const [at, forward] of attempt.result.details!.forwards!.entries()) {
        if (offsets[at] === undefined) continue;
        const file = this.guarded(forward, () => this.targets.get(forward.target));
        const start = file.size();
        if (canTakeBack(file) && start !== offsets[at]) {
          // Someone else has written to the file, so the promises about it are void.
          this.planned.clear();
          this.record([intentOf(attempt.id, file, start, forward)]);
        }
        const block = { forward, start, end: start };
        written.push(block);
        if (file.isRegular) this.commits.noteWritten(file);
        yield* this.puller.pull(attempt.worker!.address, forward, (bytes) => {
          block.end += bytes.length;
          this.guarded(forward, () => file.append(bytes));
          // A sync may have come between two chunks.
          if (file.isRegular) this.commits.noteWritten(file, bytes.length);
        });
      }
    } catch (error) {
      if (error instanceof ForwardingFailure || error instanceof StreamLost) undo();
      throw error;
    }
    return undo;
  }

  private undo(written: readonly { forward: ForwardPayload; start: number; end: number }[]): void {
    this.planned.clear();
    for (const { forward, start, end } of written.toReversed()) {
      const file = this.targets.get(forward.target);
      if (!canTakeBack(file) || file.size() > end || file.size() <= start) continue;
      file.truncate(start);
      // Otherwise a crash could bring the bytes back under a later block's intent.
      file.sync();
    }
  }

  private record(intents: BlockRow[]): void {
    this.state.journal.add(Frame.blocks, intents);
    this.commits.syncJournal();
  }

  private isStanding({ id }: EndedAttempt, file: AppendFile, forward: ForwardPayload, standing: BlockRow[]): boolean {
    const same = standing.findIndex(([, path, , size, crc]) =>
      path === file.path && size === forward.size && crc === forward.crc
    );
    if (same >= 0) return standing.splice(same, 1).length > 0;
    if (standing.some(([, path]) => path === file.path)) {
      this.warn(`${forward.target} keeps what an earlier run of task ${id} forwarded, and now gets its new data too`);
    }
    return false;
  }

  /** A DroverError comes from syncing some other file, and ends the run. */
  private guarded<T>(forward: ForwardPayload, action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw error instanceof DroverError ? error : new ForwardingFailure(forward, error);
    }
  }
}
