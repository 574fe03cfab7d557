// The two ways in which a lock's holder is written down. Both are released formats, and a process of an older drover
// may be using the same lock, so neither can take the other's place. Each needs only operations that are atomic on
// NFS and Lustre: creating a name that does not exist, and renaming.
import {
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { currentTime, sleepSync } from "../../base/clock.ts";
import { errorCode } from "../../base/errors.ts";
import { type Holder, livenessOf, pidNamespace, thisProcess } from "./holder.ts";

const RECORD_VERSION = 1;
/** A draft lasts a moment, unless its writer was killed just then. */
const DRAFT_TIMEOUT_SECONDS = 2;
const FREE = "free";

/** Methods throw the system's errors. */
export interface LockFormat {
  read(): Holder | undefined;
  /** Names a new holder, or none. Returns false if another process has changed the lock since the last `read`. */
  replace(holder: Holder | undefined): boolean;
}

/** NFS answers ESTALE for a file that another host has just replaced or removed, and knows better the second time. */
function unlessMissing<T>(action: () => T, mayRetry = true): T | undefined {
  try {
    return action();
  } catch (error) {
    if (errorCode(error) === "ESTALE" && mayRetry) return unlessMissing(action, false);
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

function readRecord(path: string): Holder | undefined {
  const text = unlessMissing(() => readFileSync(path, "utf8"));
  try {
    const record = JSON.parse(text ?? "null") as Holder | null;
    return typeof record?.heartbeat === "number" ? record : undefined;
  } catch {
    // A crash can leave the file empty or torn, and then it names nobody.
    return undefined;
  }
}

/** A line of JSON in a file that is there only while the lock is held. A change begins by creating `PATH.new`. */
export class RecordFile implements LockFormat {
  private readonly draft: string;
  private seen: Holder | undefined;

  constructor(private readonly path: string) {
    this.draft = `${path}.new`;
  }

  read(): Holder | undefined {
    return this.seen = readRecord(this.path);
  }

  replace(holder: Holder | undefined): boolean {
    // Giving a lock up must work on a full disk, so it makes no draft.
    if (!holder) {
      rmSync(this.path, { force: true });
      return true;
    }
    try {
      writeFileSync(this.draft, `${JSON.stringify({ version: RECORD_VERSION, ...holder })}\n`, { flag: "wx" });
      if (readRecord(this.path)?.heartbeat === this.seen?.heartbeat) {
        unlessMissing(() => renameSync(this.draft, this.path));
      } else rmSync(this.draft, { force: true });
    } catch (error) {
      if (errorCode(error) === "EEXIST") {
        this.waitForDraft();
        return false;
      }
      if (errorCode(error) === "ENOSPC" || errorCode(error) === "EDQUOT") rmSync(this.draft, { force: true });
      throw error;
    }
    // A slow writer's draft may have been taken for abandoned and replaced, so only the result says who won.
    return readRecord(this.path)?.heartbeat === holder.heartbeat;
  }

  private waitForDraft(): void {
    for (const end = currentTime() + DRAFT_TIMEOUT_SECONDS; currentTime() < end; sleepSync(0.02)) {
      if (!lstatSync(this.draft, { throwIfNoEntry: false })) return;
      const writer = readRecord(this.draft);
      if (writer && livenessOf(writer, Infinity) === "dead") break;
    }
    rmSync(this.draft, { force: true });
  }
}

/**
 * A folder of numbered symbolic links, of which the highest names the holder. A change makes the next link.
 * Nobody deletes the highest one, so two processes that find the same dead holder cannot both win.
 */
export class LinkFolder implements LockFormat {
  private seen = 0;

  constructor(private readonly path: string) {}

  read(): Holder | undefined {
    const link = this.link(this.seen = Math.max(0, ...this.numbers()));
    return unlessMissing(() => {
      const [place, pid, started] = readlinkSync(link).split(" ");
      if (place === FREE) return undefined;
      const self = thisProcess();
      const machine = place === `${self.host},${pidNamespace()}` ? self.machine : undefined;
      return {
        host: place!.split(",")[0]!,
        pid: Number(pid),
        machine,
        started,
        heartbeat: lstatSync(link).mtimeMs / 1000,
      };
    });
  }

  replace(holder: Holder | undefined): boolean {
    const text = holder ? `${holder.host},${pidNamespace()} ${holder.pid} ${holder.started}` : FREE;
    try {
      symlinkSync(text, this.link(this.seen + 1));
    } catch (error) {
      if (errorCode(error) === "EEXIST") return false;
      throw error;
    }
    const numbers = this.numbers(), highest = Math.max(...numbers);
    for (const number of numbers) if (number < highest) rmSync(this.link(number), { force: true });
    return highest === this.seen + 1;
  }

  private link(number: number): string {
    return join(this.path, String(number));
  }

  private numbers(): number[] {
    return unlessMissing(() => readdirSync(this.path))?.map(Number).filter(Number.isInteger) ?? [];
  }
}
