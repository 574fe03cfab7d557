// Everything that a report says, worked out in a few passes over the journal.
import { type Failures, readFailures } from "../history/failures.ts";
import type { History } from "../history/history.ts";
import type { PastAttempt, Run } from "../history/runs.ts";
import { Snapshot } from "../history/snapshot.ts";
import { Axis } from "./axis.ts";
import { explainIdleTime, type IdleTime } from "./idle.ts";
import { type Program, ProgramTable } from "./programs.ts";
import { hasFailed, isCutOff, RunTally } from "./run-tally.ts";
import { sum } from "./series.ts";
import { longestChain, type PathStep, TaskTimes } from "./task-times.ts";
import { Timeline } from "./timeline.ts";
import { TaskLoad, Waits } from "./waits.ts";

const FAILURES_SHOWN = 50;
const ALIKE_SHOWN = 10;

/** The failed attempts that are not the reason why a task stands as failed: those of earlier tries and runs. */
export interface EarlierFailures {
  count: number;
  /** The latest ones, oldest first. */
  readonly examples: { attempt: PastAttempt; task: number; run: Run }[];
}

/** Amounts of work are in core-seconds. */
export interface Analysis {
  readonly history: History;
  readonly snapshot: Snapshot;
  readonly axis: Axis;
  readonly programs: Program[];
  readonly timeline: Timeline;
  readonly times: TaskTimes;
  /** By task, how long it was ready before its last attempt began. */
  readonly waited: Float32Array;
  readonly criticalPath: PathStep[];
  readonly criticalSeconds: number;
  /** The real path may be longer, since tasks were added in answer to results. */
  readonly isPathPartial: boolean;
  readonly failures: Failures;
  readonly earlierFailures: EarlierFailures;
  readonly allocated: number;
  readonly busy: number;
  /** The part of `busy` that went to attempts that failed or were cut off. */
  readonly wasted: number;
  readonly idle: IdleTime;
  /** Attempts that took none of the allocation's cores, as on a site. */
  readonly outside: number;
  /** Undefined if no attempt has run the task's program. */
  programOf(task: number): Program | undefined;
}

/** An MPI task that spans hosts takes each of them whole. */
function partsByHost(attempt: PastAttempt, run: Run): PastAttempt[] {
  return attempt.spannedHosts?.map((host) => ({ ...attempt, host, cpus: run.hosts[host]?.cpus ?? 0 })) ?? [attempt];
}

/** A task that keeps its own checkpoints loses little when it is cut off. */
function isWasted(history: History, attempt: PastAttempt, task: number): boolean {
  return hasFailed(attempt) || (isCutOff(attempt) && !history.specOf(task)?.options.restartable);
}

export function analyse(history: History): Analysis {
  const { graph } = history;
  const [programs, tallies] = [new ProgramTable(), history.runs.map((run) => new RunTally(run))];
  const snapshot = new Snapshot(history, (attempt, task, run) => {
    tallies[run.index]!.note(attempt);
    if (attempt.host < 0) return;
    // The ranks of an MPI task are not drover's children, so what they use is not measured.
    const isMpi = attempt.cpus > 1 && graph.requestOf(task).maySpanHosts;
    programs.of(attempt.program).note(attempt, run, !isMpi);
  });
  const { size } = history, ranked = programs.rank(), axis = new Axis(tallies);
  const [times, waits, held] = [new TaskTimes(size), new Waits(snapshot, axis), new TaskLoad(axis.span)];
  const timeline = new Timeline(axis, sum(ranked, (program) => program.attempts));
  const earlierFailures: EarlierFailures = { count: 0, examples: [] };
  const taskPrograms = new Array<Program>(size);
  let [busy, wasted, outside] = [0, 0, 0];
  history.eachAttempt((attempt, task, run) => {
    const from = axis.startOf(attempt, run);
    const to = axis.endOf(attempt, run);
    if (task < size) {
      times.note(attempt, task, run, to - from);
      waits.note(attempt, task, run, from, to);
    }
    const isCurrent = attempt.isFinalFailure && run === history.lastRun && snapshot.stateOf(task) === "failed";
    if (attempt.outcome !== "done" && hasFailed(attempt) && !isCurrent) {
      earlierFailures.count++;
      if (earlierFailures.examples.push({ attempt, task, run }) > FAILURES_SHOWN) earlierFailures.examples.shift();
    }
    if (attempt.host < 0) return;
    const program = programs.of(attempt.program);
    if (task < size) taskPrograms[task] = program;
    const parts = partsByHost(attempt, run);
    for (const part of parts) timeline.note({ attempt: part, task, from, to, colour: program.colour }, run);
    if (run.hosts[attempt.host]?.isPrivate) return void outside++;
    parts.forEach((part, at) => held.add(from, to, part, at === 0 ? graph.requestOf(task).uses : undefined));
    const coreSeconds = sum(parts, (part) => part.cpus) * (to - from);
    busy += coreSeconds;
    if (attempt.outcome !== "done" && isWasted(history, attempt, task)) wasted += coreSeconds;
  }, (task, run, time) => waits.noteAdded(task, run, time));
  waits.finish();
  const criticalPath = longestChain(history, times.seconds);
  return {
    ...{ history, snapshot, axis, timeline, times, criticalPath, earlierFailures, busy, wasted, outside },
    programs: ranked,
    isPathPartial: waits.hasLateTasks,
    waited: waits.waited,
    criticalSeconds: sum(criticalPath, (step) => step.seconds),
    failures: readFailures(snapshot, FAILURES_SHOWN, ALIKE_SHOWN),
    allocated: axis.coreSeconds,
    idle: explainIdleTime(history, axis, held, waits),
    programOf: (task) => taskPrograms[task] ?? programs.find(history.programOf(task)),
  };
}
