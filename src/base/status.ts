// Wait statuses and signals, in words.
import { Refusal } from "./errors.ts";

/** Linux's numbering on x86-64 and arm64, from 1. */
const SIGNAL_NAMES = ("HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP " +
  "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS").split(" ").map((name) => `SIG${name}`);

export const Signal = { hangUp: 1, interrupt: 2, kill: 9, user1: 10, alarm: 14, terminate: 15 } as const;

const SIGNAL_MEANINGS: Record<string, string> = {
  SIGABRT: "aborted",
  SIGBUS: "bus error",
  SIGFPE: "arithmetic error",
  SIGILL: "illegal instruction",
  SIGPIPE: "broken pipe",
  SIGSEGV: "segmentation fault",
  SIGXCPU: "CPU time limit",
  SIGXFSZ: "file size limit",
};

export function signalName(signal: number): string {
  return SIGNAL_NAMES[signal - 1] ?? `signal ${signal}`;
}

/** From `TERM`, `SIGTERM` or `15`. */
export function parseSignal(text: string): number {
  const signal = /^\d+$/.test(text)
    ? Number(text)
    : SIGNAL_NAMES.indexOf(text.toUpperCase().replace(/^(SIG)?/, "SIG")) + 1;
  if (signal < 1 || signal > 64) throw new Refusal(`'${text}' is not a signal; try TERM, INT or USR1`);
  return signal;
}

export function statusOfExit(code: number): number {
  return code << 8;
}

/** The signal that killed the process, or 0. */
export function signalOf(status: number): number {
  return status & 0x7f;
}

/** As a shell gives it: 128 plus the signal for a killed process. */
export function exitCodeOf(status: number): number {
  return signalOf(status) === 0 ? status >> 8 : 128 + signalOf(status);
}

export function describeStatus(status: number): string {
  if (signalOf(status) === 0) return `exit code ${status >> 8}`;
  const name = signalName(signalOf(status));
  const notes = [SIGNAL_MEANINGS[name], status & 0x80 && "core dumped"].filter(Boolean);
  return `killed by ${name}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`;
}
