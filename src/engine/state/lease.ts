// An elastic coordinator's right to write the run's files. Others take over only after the owner record has stood
// still for WATCH_SECONDS, so a process that renewed it a moment ago, by its own clock, is still the only writer.
import { rmSync } from "node:fs";
import { currentTime } from "../../base/clock.ts";
import { causeOf, DroverError, ExitCode } from "../../base/errors.ts";
import { type LockFormat, RecordFile } from "../../system/lock/formats.ts";
import { describeHolder, type Holder, isThisProcess, thisProcess } from "../../system/lock/holder.ts";
import { REQUESTS_VERSION } from "../requests/requests.ts";
import type { AppendFile, Disk } from "./disk.ts";
import { WATCH_SECONDS } from "./owner.ts";
import type { StatePaths } from "./paths.ts";
import { brokenAnswer, type WriteAnswer, type WriteBatch, type WriterSettings } from "./writer/requests.ts";
import { Writer } from "./writer/writer.ts";

/** The rest of WATCH_SECONDS is the time that a write has to reach the file. */
const VALID_SECONDS = 3;

export class Lease {
  /** Why nothing may be written any more. It is never unset. */
  loss: DroverError | undefined;
  private renewedAt = -Infinity;

  /** `holder` gives this process's record with a new heartbeat. */
  constructor(
    private readonly format: LockFormat,
    private readonly holder: () => Holder,
    private readonly clock: () => number,
  ) {}

  /** Returns only if this process may write now. */
  check(): void {
    while (!this.loss && this.clock() - this.renewedAt >= VALID_SECONDS) this.renew();
    if (this.loss) throw this.loss;
  }

  renew(): void {
    if (this.loss) return;
    const start = this.clock();
    try {
      const [found, own] = [this.format.read(), this.holder()];
      // With no record, either a user has removed it or a successor has come and gone. Only the second takes time.
      if (found ? !isThisProcess(found, own) : this.clock() - this.renewedAt >= WATCH_SECONDS - 1) {
        const successor = found ? describeHolder(found) : "another process";
        this.loss = new DroverError(`${successor} has taken the run over`, ExitCode.stopped);
      } else if (this.format.replace(own)) this.renewedAt = start;
    } catch (error) {
      if (this.clock() - this.renewedAt < VALID_SECONDS) return;
      this.loss = new DroverError(`cannot renew the run's owner record: ${causeOf(error)}`);
    }
  }

  /** `tidy` removes what only the owner may. Nothing happens if the run has been taken over. */
  release(tidy: () => void): void {
    this.renew();
    if (this.loss?.exitCode === ExitCode.stopped) return;
    const found = this.format.read();
    if (!found || !isThisProcess(found, this.holder())) return;
    tidy();
    this.format.replace(undefined);
  }

  /** A disk that looks at the lease before each change. Reading renews it too, since a large journal takes a while. */
  fence(disk: Disk): Disk {
    const checked = <Args extends unknown[], Result>(action: (...args: Args) => Result) => (...args: Args): Result => {
      this.check();
      return action(...args);
    };
    const fenceFile = (file: AppendFile): AppendFile => ({
      path: file.path,
      isRegular: file.isRegular,
      identity: file.identity,
      size: () => file.size(),
      read: (buffer, offset) => file.read(buffer, offset),
      append: checked((bytes) => file.append(bytes)),
      truncate: checked((size) => file.truncate(size)),
      sync: () => file.sync(),
      close: () => file.close(),
    });
    return {
      ...disk,
      openToRead: (path) => {
        const file = disk.openToRead(path);
        return file && { ...file, read: checked((buffer, offset) => file.read(buffer, offset)) };
      },
      openToAppend: checked((path, mayRead) => fenceFile(disk.openToAppend(path, mayRead))),
      makeFolder: checked((path) => disk.makeFolder(path)),
      rename: checked((from, to) => disk.rename(from, to)),
    };
  }
}

/** `details` go into the record as they are at each renewal. */
export function realLease(path: string, details: Partial<Holder>): Lease {
  return new Lease(
    new RecordFile(path),
    () => ({ ...thisProcess(), protocol: REQUESTS_VERSION, ...details }),
    currentTime,
  );
}

export function removeSecret({ secret }: StatePaths): void {
  rmSync(secret, { force: true });
}

/** The writer of an elastic run. Once the lease is lost, its answers say that and nothing else. */
export function fencedWriter(
  settings: WriterSettings,
  disk: Disk,
  clock: () => number,
  lease: Lease,
  tidy: () => void,
): (batch: WriteBatch) => WriteAnswer {
  const lock = { renew: (): undefined => void lease.renew(), release: (): void => lease.release(tidy) };
  let writer: Writer | undefined;
  return (batch) => {
    let answer: WriteAnswer;
    try {
      lease.check();
      answer = (writer ??= new Writer(settings, lease.fence(disk), clock, lock)).handle(batch);
    } catch (error) {
      // The writer still prints drover's own messages, and closes its files.
      if (lease.loss && writer) writer.handle(batch);
      else if (batch.isLast) lock.release();
      answer = brokenAnswer(causeOf(error));
    }
    return lease.loss ? { ...brokenAnswer(lease.loss.message), leaseExitCode: lease.loss.exitCode } : answer;
  };
}
