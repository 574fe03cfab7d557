// A lock that works on NFS and that a killed holder cannot leave shut.
//
// The lock is a folder of numbered symbolic links, and the highest one names the holder. Taking, breaking and
// releasing all mean making the next link, which only one process can do. Nobody deletes the highest link, so two
// processes that find the same dead holder cannot both win.
import { lstatSync, lutimesSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import { causeOf, DroverError, errorCode } from "../../base/errors.ts";
import { liveProcess } from "../../base/proc.ts";
import { namesIn } from "./store.ts";

export type Release = () => void;

const FREE = "free";
const HEARTBEAT_SECONDS = 10;
/** A holder on another host cannot be looked at, and counts as dead after this long a silence. */
const SILENCE_SECONDS = 120;

function thisHost(): string {
  return `${hostname()},${readlinkSync("/proc/self/ns/pid")}`;
}

function highest(folder: string): number {
  return Math.max(0, ...namesIn(folder).map(Number).filter(Number.isInteger));
}

function isHeldAt(link: string): boolean {
  try {
    const [host, pid, started] = readlinkSync(link).split(" ");
    if (host === FREE) return false;
    if (host === thisHost()) return liveProcess(Number(pid))?.started === started;
    return Date.now() - lstatSync(link).mtimeMs < SILENCE_SECONDS * 1000;
  } catch {
    return false;
  }
}

function succeed(folder: string, number: number, holder: string): boolean {
  try {
    symlinkSync(holder, join(folder, String(number)));
  } catch (error) {
    if (errorCode(error) === "EEXIST" || errorCode(error) === "ENOENT") return false;
    throw new DroverError(`cannot lock ${folder}: ${causeOf(error)}`);
  }
  const top = highest(folder);
  for (const name of namesIn(folder)) if (Number(name) < top) rmSync(join(folder, name), { force: true });
  return top === number;
}

export function isLocked(folder: string): boolean {
  return isHeldAt(join(folder, String(highest(folder))));
}

/** The folder above the lock must exist. */
export function tryLock(folder: string): Release | undefined {
  try {
    mkdirSync(folder, { mode: 0o700 });
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw new DroverError(`cannot lock ${folder}: ${causeOf(error)}`);
  }
  const number = highest(folder) + 1;
  if (isHeldAt(join(folder, String(number - 1)))) return undefined;
  if (!succeed(folder, number, `${thisHost()} ${process.pid} ${liveProcess(process.pid)?.started}`)) return undefined;
  const heartbeat = setInterval(() => {
    try {
      lutimesSync(join(folder, String(number)), new Date(), new Date());
    } catch {
      // The folder was removed, and the lock with it.
    }
  }, HEARTBEAT_SECONDS * 1000);
  return () => {
    clearInterval(heartbeat);
    succeed(folder, number + 1, FREE);
  };
}

export async function waitForLock(folder: string): Promise<Release> {
  let release = tryLock(folder);
  for (; !release; release = tryLock(folder)) await delay(25);
  return release;
}

export async function withLock<T>(folder: string, action: () => T | Promise<T>): Promise<T> {
  const release = await waitForLock(folder);
  try {
    return await action();
  } finally {
    release();
  }
}
