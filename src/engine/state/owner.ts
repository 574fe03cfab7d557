// Who is running a workflow. Locks may be missing, or hold on one node only, so the coordinator also keeps a record
// fresh; a second run and `drover status` both go by it.
import { lstatSync, readFileSync, readlinkSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { DroverError, errorCode, Refusal, trying } from "../../base/errors.ts";
import { sleepSync } from "../../base/print.ts";
import { liveProcess } from "../../base/proc.ts";
import type { Listener } from "../coordinator/events.ts";

const OWNER_VERSION = 1;
const BEAT_SECONDS = 2;
/** A record that stays the same for this long belongs to a dead run. Watching needs no agreement between clocks. */
const WATCH_SECONDS = 4 * BEAT_SECONDS;
/** A record this old is not even watched. */
const STALE_SECONDS = 60;

export interface OwnerRecord {
  readonly version: number;
  readonly host: string;
  readonly pid: number;
  readonly jobId?: string;
  /** Names the running kernel and pid namespace: where it is ours, the pid can be looked up. */
  readonly machine?: string;
  /** Tells the process from a later one with its pid. */
  readonly started?: string;
  readonly heartbeat: number;
}

function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function thisMachine(): string | undefined {
  return orUndefined(() =>
    `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`
  );
}

export function readOwner(path: string): OwnerRecord | undefined {
  const record = orUndefined(() => JSON.parse(readFileSync(path, "utf8")) as OwnerRecord | null);
  return typeof record?.heartbeat === "number" ? record : undefined;
}

/** "likely" is for a recent record from another machine. */
export function livenessOf(owner: OwnerRecord | undefined): "alive" | "likely" | "dead" {
  if (!owner) return "dead";
  if (owner.machine !== undefined && owner.machine === thisMachine()) {
    return liveProcess(owner.pid)?.started === owner.started ? "alive" : "dead";
  }
  return currentTime() - owner.heartbeat < STALE_SECONDS ? "likely" : "dead";
}

export function describeOwner({ host, pid, jobId }: OwnerRecord): string {
  return `process ${pid} on ${host}${jobId ? `, job ${jobId}` : ""}`;
}

function isStillBeating(path: string, owner: OwnerRecord): boolean {
  for (const end = currentTime() + WATCH_SECONDS; currentTime() < end; sleepSync(0.2)) {
    const latest = readOwner(path);
    if (latest?.heartbeat !== owner.heartbeat) return latest !== undefined;
  }
  return false;
}

function remove(path: string): void {
  orUndefined(() => rmSync(path));
}

/** A draft lasts a moment, unless its writer was killed just then. */
function outwait(draftPath: string): void {
  for (const end = currentTime() + BEAT_SECONDS; currentTime() < end; sleepSync(0.02)) {
    if (!lstatSync(draftPath, { throwIfNoEntry: false })) return;
    const draft = readOwner(draftPath);
    if (draft && livenessOf(draft) === "dead") break;
  }
  rmSync(draftPath, { force: true });
}

export class Ownership implements Listener {
  private readonly identity: Omit<OwnerRecord, "heartbeat">;
  private readonly draftPath: string;
  private beatAt = 0;
  private isHeld = false;

  constructor(private readonly path: string, jobId: string | undefined) {
    const { pid } = process;
    this.draftPath = `${path}.new`;
    this.identity = {
      version: OWNER_VERSION,
      host: hostname(),
      pid,
      jobId,
      machine: thisMachine(),
      started: liveProcess(pid)?.started,
    };
  }

  /** Refuses if another run is alive. Without `insists` it then just leaves the record to that run. */
  claim(name: string, insists: boolean, onWait: (owner: OwnerRecord) => void): void {
    while (!this.isHeld) {
      const owner = readOwner(this.path);
      const liveness = livenessOf(owner);
      if (liveness !== "dead" && !insists) return;
      if (liveness === "likely") onWait(owner!);
      if (liveness === "alive" || (liveness === "likely" && isStillBeating(this.path, owner!))) {
        throw new Refusal(`${name} is already locked by another process: it is being run by ${describeOwner(owner!)}`);
      }
      this.isHeld = trying(`write the run's state, ${this.path}`, () => this.succeed(owner), Refusal);
    }
  }

  nextTickAt(): number {
    return this.isHeld ? this.beatAt : Infinity;
  }

  tick(now: number): void {
    if (!this.isHeld || now < this.beatAt) return;
    const usurper = this.usurper();
    if (usurper) {
      this.isHeld = false;
      throw new DroverError(`another run has taken over (${describeOwner(usurper)})`);
    }
    // A full disk is reported by the files that matter more.
    orUndefined(() => {
      writeFileSync(this.draftPath, this.freshRecord());
      renameSync(this.draftPath, this.path);
    });
  }

  release(): void {
    if (this.isHeld && !this.usurper()) [this.path, this.draftPath].forEach(remove);
    this.isHeld = false;
  }

  private usurper(): OwnerRecord | undefined {
    const owner = readOwner(this.path);
    const { pid, host, machine } = this.identity;
    return owner?.pid === pid && owner.host === host && owner.machine === machine ? undefined : owner;
  }

  private freshRecord(): string {
    const heartbeat = currentTime();
    this.beatAt = heartbeat + BEAT_SECONDS;
    return `${JSON.stringify({ ...this.identity, heartbeat })}\n`;
  }

  /** Replaces a dead or missing record. Of several runs that try at once, only one can create the draft. */
  private succeed(dead: OwnerRecord | undefined): boolean {
    try {
      writeFileSync(this.draftPath, this.freshRecord(), { flag: "wx" });
      const isFirst = readOwner(this.path)?.heartbeat === dead?.heartbeat;
      if (isFirst) renameSync(this.draftPath, this.path);
      else remove(this.draftPath);
      return isFirst;
    } catch (error) {
      if (errorCode(error) === "EEXIST") outwait(this.draftPath);
      else {
        remove(this.draftPath);
        throw error;
      }
      return false;
    }
  }
}
