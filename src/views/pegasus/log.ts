// pegasus-mpi-cluster's log messages. Scripts match on their text and level, so both are exact.
import { printError } from "../../base/print.ts";
import type {
  Attempt,
  EndedAttempt,
  Layout,
  Listener,
  StopReason,
  Summary,
  WorkerInfo,
} from "../../engine/coordinator/events.ts";
import type { Display } from "../display/display.ts";
import { describeAttempt, describeEnd, FailureList } from "../display/summary.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { HostScriptResult } from "../../engine/protocol/messages.ts";
import { hasSucceeded } from "./records.ts";
import type { Meters } from "../../engine/run/parts.ts";
import { utilisationReport } from "./report.ts";

const LEVELS = { fatal: -3, error: -2, warn: -1, info: 0, debug: 1, trace: 2 } as const;

export interface LogOptions {
  readonly workflow: Workflow;
  readonly verbosity: number;
  readonly meters: Meters;
  readonly maxWallTime?: number;
  readonly hostScript?: string;
  readonly hostScriptTimeout: number;
}

export function printAbort(message: string): void {
  printError(`ABORT: ${message}\n`);
}

function rankOf(worker: WorkerInfo | undefined): number {
  return Math.max(0, worker?.address ?? 0);
}

export class PegasusLog implements Listener, Display {
  readonly listeners: Listener[];
  private readonly failures: FailureList;

  constructor(private readonly options: LogOptions) {
    this.failures = new FailureList(options.workflow);
    this.listeners = [this.failures, this];
  }

  warn(text: string): void {
    this.log("warn", text);
  }

  warned(text: string): void {
    this.warn(text);
  }

  registered({ workers }: Layout): void {
    const { meters, maxWallTime = 0 } = this.options;
    this.log("info", `Setting max cached files = ${meters.openTargets}`);
    this.log("info", `Master starting with ${workers.reduce((sum, worker) => sum + worker.slots, 0)} workers`);
    if (maxWallTime > 0) this.log("info", `Setting max walltime to ${maxWallTime.toFixed(6)} minutes`);
  }

  hostScriptStarted(worker: WorkerInfo): void {
    this.log("debug", `Worker ${rankOf(worker)}: Launching host script ${this.options.hostScript}`);
  }

  hostScriptEnded(worker: WorkerInfo, { status, timedOut, reason }: HostScriptResult): void {
    const who = `Worker ${rankOf(worker)}`;
    if (reason) printError(`${reason}\n`);
    if (timedOut) return printAbort(`${who}: Host script timed out after ${this.options.hostScriptTimeout} seconds`);
    this.log("debug", `${who}: Host script exited with status ${status >> 8} (${status})`);
    if (status !== 0) printAbort(`${who}: Host script failed with status ${status}`);
  }

  begun(): void {
    this.log("info", "Starting workflow");
  }

  queued(task: number): void {
    if (this.options.verbosity >= LEVELS.debug) {
      this.log("debug", `Queueing task ${this.options.workflow.graph.id(task)}`);
    }
  }

  started({ id, worker }: Attempt): void {
    this.log("trace", `Scheduling task ${id}`);
    this.log("debug", `Submitting task ${id} to slot ${rankOf(worker)}`);
  }

  cpusFragmented({ id }: Attempt): void {
    this.warn(`CPU fragmentation detected when scheduling task ${id}: not setting affinity`);
  }

  ended(attempt: EndedAttempt): void {
    const { id, result: { outcome, status, details } } = attempt;
    if (outcome === "done") return this.log("debug", `Task ${id} finished with exitcode 0`);
    if (outcome === "interrupted") return this.log("info", `Task ${id} was interrupted`);
    if (details?.isForwardingFailure) {
      this.log("error", `${details.reason!.replace(/: ([^:]*)$/, ` for task ${id}: $1`)}`);
      return this.log("error", `Task ${id} failed due to collective I/O errors`);
    }
    this.log("error", `Task ${id}: ${describeAttempt(attempt)}`);
    this.log("error", `Task ${id} failed with exitcode ${status}`);
  }

  stopping(reason: StopReason): void {
    if (reason.kind === "signal") this.log("fatal", `Caught signal ${reason.signal}`);
    else this.log("fatal", reason.kind === "error" ? reason.message : "Workflow wall time exceeded!");
    this.log("error", "Aborting workflow");
  }

  summarised(summary: Summary): void {
    if (!summary.stopReason) this.log("info", "Workflow finished");
    if (summary.reachedMaxFailures) this.log("error", "Max failures reached: DAG prematurely aborted");
    for (const line of utilisationReport(summary, this.options.meters)) this.log("info", line);
    this.log("info", "Merging task stdio from workers...");
    // Tasks' own words stay out of the log, where a script could take them for ours.
    for (const line of this.failures.describe(summary)) if (!line.startsWith("    ")) this.log("error", line.trim());
    if (summary.stopReason) {
      this.log("info", describeEnd(summary)!);
      return printAbort("Workflow aborted");
    }
    this.log("info", "Sending workers shutdown messages...");
    if (hasSucceeded(summary)) this.log("info", "Workflow succeeded");
    else this.log("error", "Workflow failed");
  }

  private log(level: keyof typeof LEVELS, text: string): void {
    if (Math.max(this.options.verbosity, LEVELS.fatal) >= LEVELS[level]) printError(`[${level}] ${text}\n`);
  }
}
