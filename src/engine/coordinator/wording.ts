// Outcomes in words, for a live run and for the journal alike.
import { Buffer } from "node:buffer";
import { describeStatus, signalName, statusOfExit } from "../../base/status.ts";
import type { StopReason } from "./events.ts";
import type { Outcome } from "../protocol/messages.ts";

const LONGEST_TAIL_LINE = 200;

export function describeOutcome(outcome: Outcome, status: number, reason: string | undefined): string {
  if (outcome === "out-of-memory") return `out of memory (${describeStatus(status)})`;
  if (outcome !== "failed") return reason ?? outcome;
  if (reason === undefined) return describeStatus(status);
  // Drover's own failures carry status 1, which would only mislead.
  return status === statusOfExit(1) && !reason.startsWith("may ") ? reason : `${describeStatus(status)}; ${reason}`;
}

export function describeStop(reason: StopReason): string {
  if (reason.kind === "error" || reason.kind === "left") return reason.message;
  return reason.kind === "signal" ? `stopped by ${signalName(reason.signal)}` : "stopped by the time limit";
}

/** The last lines of a stream, without the control characters that would steer a terminal. */
export function lastLines(bytes: Uint8Array | undefined, count: number): string[] {
  const lines = Buffer.from(bytes?.subarray(-4096) ?? []).toString().split(/[\r\n]+/).filter((line) =>
    line.trim() !== ""
  );
  return lines.slice(-count).map((line) => line.slice(0, LONGEST_TAIL_LINE).replace(/[^\P{Cc}\t]/gu, "?"));
}

/** A long name keeps both ends, where names tend to differ. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, Math.ceil(length / 2) - 1)}…${text.slice(-Math.floor(length / 2))}`.toWellFormed();
}
