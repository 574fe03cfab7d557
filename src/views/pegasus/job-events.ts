// jobstate.log and the imitation of DAGMan's log. Both tell each attempt's story under its sequence number.
import { basename } from "node:path";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import type { Attempt, EndedAttempt, Listener, Summary } from "../../engine/coordinator/events.ts";
import type { Graph } from "../../engine/graph/graph.ts";
import type { WriteQueue } from "../../engine/state/writer/queue.ts";
import { EventFile } from "./event-file.ts";
import { hasSucceeded } from "./records.ts";
import { dagmanTime } from "./times.ts";

interface Dialect {
  time(seconds: number): string;
  opening(): string[];
  queued(id: string, sequence: number): string[];
  started(id: string, sequence: number): string[];
  ended(id: string, sequence: number, status: number): string[];
  closing(exitCode: number): string[];
}

const JOBSTATE: Dialect = {
  time: (seconds) => seconds.toFixed(6),
  opening: () => ["INTERNAL *** PMC_STARTED ***"],
  queued: (id, sequence) => [`${id} SUBMIT ${sequence}.0 - - ${sequence}`],
  started: (id, sequence) => [`${id} EXECUTE ${sequence}.0 - - ${sequence}`],
  ended: (id, sequence, status) => [
    `${id} JOB_TERMINATED ${sequence}.0 - - ${sequence}`,
    `${id} ${status === 0 ? "JOB_SUCCESS" : "JOB_FAILURE"} ${status} - - ${sequence}`,
  ],
  closing: (exitCode) => [`INTERNAL *** PMC_FINISHED ${exitCode} ***`],
};

function dagmanDialect(dagPath: string): Dialect {
  const event = (name: string, id: string, sequence: number): string =>
    `Event: ULOG_${name} for Condor Node ${id} (${sequence}.0)`;
  return {
    time: dagmanTime,
    opening: () => [
      "This file imitates the log of HTCondor DAGMan for pegasus-monitord; it was written by drover",
      "** condor_scheduniv_exec.0.0 (CONDOR_DAGMAN) STARTING UP",
      `** PID = ${process.pid}`,
      `Parsing ${basename(dagPath)} ...`,
    ],
    queued: (id, sequence) => [`Submitting Condor Node ${id} job(s)...`, event("SUBMIT", id, sequence)],
    started: (id, sequence) => [event("EXECUTE", id, sequence)],
    ended: (id, sequence, status) => [
      event("JOB_TERMINATED", id, sequence),
      `Node ${id} job proc (${sequence}.0) ${
        status === 0 ? "completed successfully" : `failed with status ${status}`
      }.`,
    ],
    closing: (
      exitCode,
    ) => [`**** condor_scheduniv_exec.0.0 (condor_DAGMAN) pid ${process.pid} EXITING WITH STATUS ${exitCode}`],
  };
}

/** The lines of one event. Those of an attempt's end are missing until its outcome is final. */
interface LogEntry {
  readonly time: number;
  lines?: string[];
}

class JobEvents implements Listener {
  private readonly queuedAs = new Map<number, number>();
  private readonly startedAs = new Map<Attempt, number>();
  /** Events not yet written. An end takes its place here at once, so that it stands before what it lets start. */
  private readonly entries = new Set<LogEntry>();
  private readonly ends = new Map<Attempt, LogEntry>();
  private isClosed = false;
  private lastSequence = 0;
  private file!: EventFile;

  constructor(
    private readonly path: string,
    private readonly dialect: Dialect,
    private readonly graph: Graph,
    private readonly writes: WriteQueue,
    private readonly startsEmpty: boolean,
  ) {}

  registered(): void {
    if (this.startsEmpty) this.writes.replace(this.path, "");
    this.file = new EventFile(this.path, "text", this.writes);
    this.write(this.dialect.opening());
  }

  queued(task: number): void {
    if (this.queuedAs.has(task)) return;
    this.queuedAs.set(task, ++this.lastSequence);
    this.write(this.dialect.queued(this.graph.id(task), this.lastSequence));
  }

  started(attempt: Attempt): void {
    this.queued(attempt.task);
    const sequence = this.queuedAs.get(attempt.task)!;
    this.queuedAs.delete(attempt.task);
    this.startedAs.set(attempt, sequence);
    this.write(this.dialect.started(attempt.id, sequence));
  }

  exited(attempt: EndedAttempt): void {
    this.ends.set(attempt, this.write(undefined));
  }

  ended(attempt: EndedAttempt): void {
    this.ends.get(attempt)!.lines = this.dialect.ended(attempt.id, this.startedAs.get(attempt)!, attempt.result.status);
    this.ends.delete(attempt);
    this.startedAs.delete(attempt);
  }

  tick(): void {
    for (const entry of this.entries) {
      if (!entry.lines && !this.isClosed) break;
      const time = this.dialect.time(entry.time);
      for (const line of entry.lines ?? []) this.file.add(`${time} ${line}`);
      this.entries.delete(entry);
    }
    this.file.flush();
  }

  /** A launcher may kill the job before the tasks have ended, and the closing line must be there and be last. */
  summarised(summary: Summary): void {
    this.write(this.dialect.closing(hasSucceeded(summary) ? 0 : 1));
    this.isClosed = true;
    this.tick();
  }

  private write(lines: string[] | undefined): LogEntry {
    const entry = { time: currentTime(), lines };
    if (!this.isClosed) this.entries.add(entry);
    return entry;
  }
}

export function jobstateLog(path: string, graph: Graph, writes: WriteQueue): Listener {
  return new JobEvents(path, JOBSTATE, graph, writes, false);
}

export function dagmanLog(dagPath: string, graph: Graph, writes: WriteQueue): Listener {
  return new JobEvents(`${dagPath}.dagman.out`, dagmanDialect(dagPath), graph, writes, true);
}
