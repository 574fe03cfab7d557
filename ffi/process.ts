// Waiting for and signalling processes, and the settings of this one.
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", {
  wait4: { args: ["int", "bytes", "int", "bytes"], returns: "int" },
  kill: { args: ["int", "int"], returns: "int" },
  syscall: { args: ["word", "word", "word"], returns: "word" },
  signal: { args: ["int", "word"], returns: "word" },
  sigaction: { args: ["int", "word", "bytes"], returns: "int" },
  alarm: { args: ["int"], returns: "int" },
  getrusage: { args: ["int", "bytes"], returns: "int" },
});

const PIDFD_OPEN = 434;
const NO_HANG = 1;
const SIGALRM = 14;
const Disposition = { default: 0, ignore: 1 } as const;

const status = new Int32Array(1);
/** struct rusage in 32-bit halves; the lower ones are enough. */
const usage = new Uint32Array(36);
const Usage = { userSeconds: 0, userMicros: 2, systemSeconds: 4, systemMicros: 6, peakKilobytes: 8 } as const;

export interface Exit {
  readonly status: number;
  readonly cpuSeconds: number;
  /** Megabytes. It starts at the parent's size, so a small figure says nothing about the child. */
  readonly peakMemory: number;
}

/** Collects a child if it has ended. */
export function reap(pid: number): Exit | undefined {
  if (libc.wait4(pid, status, NO_HANG, usage) !== pid) return undefined;
  const micros = usage[Usage.userMicros]! + usage[Usage.systemMicros]!;
  return {
    status: status[0]!,
    cpuSeconds: usage[Usage.userSeconds]! + usage[Usage.systemSeconds]! + micros / 1e6,
    peakMemory: usage[Usage.peakKilobytes]! / 1024,
  };
}

export function ownPeakMemory(): number {
  libc.getrusage(0, usage);
  return usage[Usage.peakKilobytes]! / 1024;
}

/** A descriptor that becomes readable when the process ends, or -1 before Linux 5.3. */
export function openExitWatch(pid: number): number {
  return libc.syscall(PIDFD_OPEN, pid, 0);
}

/** Returns whether the group has a member. Signal 0 only asks. */
export function signalGroup(group: number, signal: number): boolean {
  return libc.kill(-group, signal) === 0;
}

export function isSignalIgnored(signal: number): boolean {
  const action = new BigUint64Array(32);
  return libc.sigaction(signal, 0, action) === 0 && Number(action[0]) === Disposition.ignore;
}

export function ignoreSignal(signal: number): void {
  libc.signal(signal, Disposition.ignore);
}

export function restoreSignal(signal: number): void {
  libc.signal(signal, Disposition.default);
}

/** Ends this process after a while, even if it is stuck in native code. */
export function dieAfter(seconds: number): void {
  restoreSignal(SIGALRM);
  libc.alarm(seconds);
}
