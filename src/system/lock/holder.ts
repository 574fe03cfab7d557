// Who holds a lock, and whether that process is still alive.
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { liveProcess } from "../../base/proc.ts";

export interface Holder {
  readonly host: string;
  readonly pid: number;
  /** Its Slurm or PBS job. */
  readonly jobId?: string;
  /** Names the running kernel and pid namespace. Where they are ours, the pid can be looked up. */
  readonly machine?: string;
  /** Tells the process from a later one with the same pid. */
  readonly started?: string;
  /** How to join it, if it coordinates an elastic run. */
  readonly elastic?: object;
  /** For a run: the version of the requests that it takes. */
  readonly protocol?: number;
  /** It is no run, but a command that changes the state between runs and will be gone in a moment. */
  readonly isBrief?: boolean;
  /** When it last renewed the lock. */
  readonly heartbeat: number;
}

/** "likely" is for a process on another machine whose heartbeat is recent. */
export type Liveness = "alive" | "likely" | "dead";

let identity: Omit<Holder, "heartbeat"> | undefined;

export function thisProcess(): Holder {
  identity ??= {
    host: hostname(),
    pid: process.pid,
    machine: `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${pidNamespace()}`,
    started: liveProcess(process.pid)?.started,
  };
  return { ...identity, heartbeat: currentTime() };
}

export function pidNamespace(): string {
  return readlinkSync("/proc/self/ns/pid");
}

/** The start times are not compared, since under an emulator each thread sees another. */
export function isThisProcess({ machine, pid }: Holder, self: Holder = thisProcess()): boolean {
  return machine === self.machine && pid === self.pid;
}

/** A process on another machine cannot be looked up, so it counts as dead after `timeout` seconds of silence. */
export function livenessOf(holder: Holder | undefined, timeout: number): Liveness {
  if (!holder) return "dead";
  if (holder.machine !== thisProcess().machine) return currentTime() - holder.heartbeat < timeout ? "likely" : "dead";
  const found = liveProcess(holder.pid);
  return found && found.started === holder.started ? "alive" : "dead";
}

export function describeHolder({ host, pid, jobId }: Holder): string {
  return `process ${pid} on ${host}${jobId ? `, job ${jobId}` : ""}`;
}
