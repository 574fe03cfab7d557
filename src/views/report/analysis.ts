// Everything that a report says, worked out in a few passes over the journal.
import { type Failures, readFailures } from "../history/failures.ts";
import type { History } from "../history/history.ts";
import type { PastAttempt, Run } from "../history/runs.ts";
import { Snapshot } from "../history/snapshot.ts";
import { Axis } from "./axis.ts";
import { type IdleTime, Occupancy } from "./idle.ts";
import { type Program, ProgramTable } from "./programs.ts";
import { sum } from "./series.ts";
import { type PathStep, TaskTimes } from "./task-times.ts";
import { Timeline } from "./timeline.ts";

const FAILURES_SHOWN = 50;
const ALIKE_SHOWN = 10;

/** Amounts of work are in core-seconds. */
export interface Analysis {
  readonly history: History;
  readonly snapshot: Snapshot;
  readonly axis: Axis;
  readonly programs: Program[];
  readonly timeline: Timeline;
  readonly criticalPath: PathStep[];
  readonly criticalSeconds: number;
  readonly failures: Failures;
  readonly allocated: number;
  readonly busy: number;
  /** The part of `busy` that went to attempts that failed or were cut off. */
  readonly wasted: number;
  readonly idle: IdleTime;
  /** Attempts that took none of the allocation's cores, as on a site. */
  readonly outside: number;
  programOf(task: number): Program;
}

/** An MPI task that spans hosts takes each of them whole. */
function partsByHost(attempt: PastAttempt, run: Run): PastAttempt[] {
  return attempt.spannedHosts?.map((host) => ({ ...attempt, host, cpus: run.hosts[host]?.cpus ?? 0 })) ?? [attempt];
}

export function analyse(history: History): Analysis {
  const programs = new ProgramTable();
  const snapshot = new Snapshot(history, (attempt, task) => {
    if (attempt.host < 0) return;
    // The ranks of an MPI task are not drover's children, so their CPU time is not counted.
    const isMpi = attempt.cpus > 1 && history.graph.requestOf(task).maySpanHosts;
    programs.of(attempt.program).note(attempt, attempt.cpuSeconds > 0 && !isMpi);
  });
  const ranked = programs.rank();
  const axis = new Axis(history.runs);
  const [times, occupancy] = [new TaskTimes(snapshot), new Occupancy(axis)];
  const timeline = new Timeline(axis, sum(ranked, (program) => program.attempts));
  const { size } = history;
  const taskPrograms = new Array<Program>(size);
  let [wasted, outside, latestEnd] = [0, 0, 0];
  history.eachAttempt((attempt, task, run) => {
    const from = axis.startOf(attempt, run);
    const to = axis.endOf(attempt, run);
    latestEnd = Math.max(latestEnd, to);
    if (task < size) {
      times.ends[task] = to;
      times.seconds[task] = to - from;
      times.cpus[task] = attempt.cpus;
    }
    if (attempt.host < 0) return;
    const program = programs.of(attempt.program);
    if (task < size) taskPrograms[task] = program;
    const parts = partsByHost(attempt, run);
    for (const part of parts) timeline.note({ attempt: part, task, from, to, colour: program.colour }, run);
    if (run.hosts[attempt.host]?.isPrivate) return void outside++;
    for (const part of parts) occupancy.note(part, run, from, to);
    if (attempt.outcome !== "done" && attempt.outcome !== "running") {
      wasted += sum(parts, (part) => part.cpus) * (to - from);
    }
  }, (task) => {
    if (Number.isNaN(times.declared[task])) times.declared[task] = latestEnd;
  });
  times.addDemand(occupancy.demand, axis.span);
  const criticalPath = times.criticalPath();
  return {
    ...{ history, snapshot, axis, timeline, criticalPath, wasted, outside },
    programs: ranked,
    criticalSeconds: sum(criticalPath, (step) => step.seconds),
    failures: readFailures(snapshot, FAILURES_SHOWN, ALIKE_SHOWN),
    allocated: sum(axis.stretches, ({ cpus, from, to }) => cpus * (to - from)),
    busy: occupancy.busyCoreSeconds,
    idle: occupancy.explain(),
    programOf: (task) => taskPrograms[task]!,
  };
}
