// Outcomes in words, for a live run and for the journal alike.
import { Buffer } from "node:buffer";
import { describeStatus, signalName, statusOfExit } from "../../base/status.ts";
import type { StopReason } from "./events.ts";
import { type Outcome, TAIL_BYTES } from "../protocol/messages.ts";

const LONGEST_TAIL_LINE = 200;
/** Colours and cursor moves, links and titles, and the choice of character set that `tput sgr0` prints. */
// deno-lint-ignore no-control-regex
const TERMINAL_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)/g;

export function describeOutcome(outcome: Outcome, status: number, reason: string | undefined): string {
  if (outcome === "out-of-memory") return `out of memory (${describeStatus(status)})`;
  if (outcome !== "failed") return reason ?? outcome;
  if (reason === undefined) return describeStatus(status);
  // Drover's own failures carry status 1, which would only mislead.
  return status === statusOfExit(1) && !reason.startsWith("may ") ? reason : `${describeStatus(status)}; ${reason}`;
}

export function describeStop(reason: StopReason): string {
  if (reason.kind === "error" || reason.kind === "left") return reason.message;
  if (reason.kind === "signal" && reason.isRequested) return "stopped on request";
  return reason.kind === "signal" ? `stopped by ${signalName(reason.signal)}` : "stopped by the time limit";
}

/** The lines at the end of a stream, without blank ones, colour codes and whatever else a terminal would obey. */
export function plainLines(bytes: Uint8Array | undefined): string[] {
  return Buffer.from(bytes?.subarray(-TAIL_BYTES) ?? []).toString().replace(TERMINAL_CODES, "").split(/[\r\n]+/)
    .filter((line) => line.trim() !== "").map((line) => line.replace(/[^\P{Cc}\t]/gu, "?"));
}

export function lastLines(bytes: Uint8Array | undefined, count: number): string[] {
  return plainLines(bytes).slice(-count).map((line) => line.slice(0, LONGEST_TAIL_LINE));
}
