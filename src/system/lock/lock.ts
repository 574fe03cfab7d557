// Keeps a second process out. It needs no kernel locks, which NFS and Lustre may lack or grant on two nodes at once:
// the holder writes its name down and renews it with a heartbeat, and whoever finds the holder dead takes over.
import { mkdirSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { causeOf, errorCode, trying } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { LinkFolder, type LockFormat } from "./formats.ts";
import { describeHolder, type Holder, isThisProcess, livenessOf, thisProcess } from "./holder.ts";

export type Release = () => void;

const HEARTBEAT_SECONDS = 10;
const TIMEOUT_SECONDS = 120;
const POLL_SECONDS = 0.025;

/** Methods throw the system's errors. Any thread of the holding process may renew or release the lock. */
export class Lock {
  /** `details` are written down with the holder's name. */
  constructor(private readonly format: LockFormat, private readonly details: Partial<Holder> = {}) {}

  /** Takes the lock, or else returns the holder that `isAlive` accepted. */
  take(isAlive: (holder: Holder) => boolean): Holder | undefined {
    for (;;) {
      const holder = this.format.read();
      if (holder && isAlive(holder)) return holder;
      if (this.format.replace({ ...thisProcess(), ...this.details })) return undefined;
    }
  }

  /** Writes a heartbeat, or else returns the process that has taken the lock over. */
  renew(): Holder | undefined {
    return this.take((holder) => !isThisProcess(holder));
  }

  release(): void {
    const holder = this.format.read();
    if (holder && isThisProcess(holder)) this.format.replace(undefined);
  }
}

function isAlive(holder: Holder | undefined): boolean {
  return livenessOf(holder, TIMEOUT_SECONDS) !== "dead";
}

export function isLocked(path: string): boolean {
  return isAlive(trying(`read ${path}`, () => new LinkFolder(path).read()));
}

/** Takes a lock that renews itself from the event loop. The folder above `path` must exist. */
export function tryLock(path: string): Release | undefined {
  const lock = new Lock(new LinkFolder(path));
  trying(`lock ${path}`, () => makeFolder(path));
  if (trying(`lock ${path}`, () => lock.take(isAlive))) return undefined;
  const heartbeat = setInterval(() => {
    try {
      const successor = lock.renew();
      if (successor) throw new Error(`${describeHolder(successor)} has taken it over`);
    } catch (error) {
      // With ENOENT, what the lock guarded has been removed.
      if (errorCode(error) !== "ENOENT") printWarning(`cannot renew the lock ${path}: ${causeOf(error)}`);
    }
  }, HEARTBEAT_SECONDS * 1000);
  return () => {
    clearInterval(heartbeat);
    trying(`unlock ${path}`, () => lock.release());
  };
}

function makeFolder(path: string): void {
  try {
    mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
}

export async function waitForLock(path: string): Promise<Release> {
  let release = tryLock(path);
  for (; !release; release = tryLock(path)) await delay(POLL_SECONDS * 1000);
  return release;
}

export async function withLock<T>(path: string, action: () => T | Promise<T>): Promise<T> {
  const release = await waitForLock(path);
  try {
    return await action();
  } finally {
    release();
  }
}
