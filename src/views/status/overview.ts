// `drover status` for a whole run.
import { formatTable, printable } from "../../base/table.ts";
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import { shorten } from "../../base/wording.ts";
import { describeRate, describeTimeLeft, Pace } from "../display/pace.ts";
import { describeStop, lastLines } from "../../engine/coordinator/wording.ts";
import { describeHosts, type Failures, readFailures } from "../history/failures.ts";
import { attemptFields } from "../history/attempt-fields.ts";
import type { AttemptVisitor, History } from "../history/history.ts";
import { describeFailure, describeRunState, describeTally, describeTask } from "../history/phrases.ts";
import { hostNameOf, presentHosts } from "../history/runs.ts";
import { Snapshot } from "../history/snapshot.ts";
import { isFinished } from "../../sites/jobs/record.ts";
import { ownStatus } from "../../sites/jobs/status.ts";
import { hasFailed } from "../history/job-facts.ts";
import { describeJob, describeJobFully, describeJobState } from "./job.ts";
import { describeShortages, describeStays, shortagesOf, staysJson } from "./hosts.ts";

const ROWS_SHOWN = 10;
const ALIKE_SHOWN = 3;
const STDERR_LINES_SHOWN = 3;
const LONGEST_COMMAND = 150;
const FAILURES_IN_JSON = 1000;

function indented(rows: string[][]): string {
  return formatTable(rows.map((row) => ["", ...row]));
}

export class Overview {
  readonly snapshot: Snapshot;
  /** Tasks a second, and seconds, while the run is alive. */
  readonly rate: number | undefined;
  readonly secondsLeft: number | undefined;

  /** `visit` sees every attempt on the way. */
  constructor(private readonly history: History, visit?: AttemptVisitor) {
    const { liveRun, now } = history;
    const pace = new Pace(liveRun?.start ?? now);
    this.snapshot = new Snapshot(history, (attempt, task, run) => {
      const { outcome, isFinalFailure, host, start, seconds } = attempt;
      visit?.(attempt, task, run);
      if (run === liveRun && host >= 0 && (outcome === "done" || isFinalFailure)) pace.note(start + seconds);
    });
    const { running, waiting } = this.snapshot.counts;
    this.rate = pace.rate(now);
    this.secondsLeft = this.rate && (running + waiting) / this.rate;
  }

  json(): object {
    const { subject, owner, lastRun: run, runs, notes } = this.history;
    const { runState, counts, running } = this.snapshot;
    return {
      name: subject.name,
      state: runState,
      ...counts,
      reason: this.reason() ?? null,
      isOpen: this.history.liveRun?.isOpen ?? false,
      runs: runs.length,
      start: run?.start ?? null,
      seconds: run ? run.end - run.start : null,
      tasksPerSecond: this.rate ?? null,
      secondsLeft: this.secondsLeft ?? null,
      owner: owner
        ? { host: owner.host, pid: owner.pid, jobId: owner.jobId ?? null, heartbeat: owner.heartbeat }
        : null,
      hosts: run ? presentHosts(run).map(({ isPrivate: _, ...host }) => host) : [],
      stays: staysJson(this.history),
      shortages: shortagesOf(this.history).map(({ waitsFor, tasks, example }) => ({ waitsFor, tasks, example })),
      runningTasks: running.map((attempt) => attemptFields(this.history, attempt, run!)),
      failedTasks: readFailures(this.snapshot, FAILURES_IN_JSON).examples.map((attempt) =>
        attemptFields(this.history, attempt, run!)
      ),
      notes,
      job: subject.job ? ownStatus(subject.job) : null,
    };
  }

  text(): string {
    const { snapshot, history: { subject, notes } } = this;
    const heading = [
      printable(`${subject.name}: ${describeRunState(snapshot)}`),
      this.describeJob(),
      snapshot.counts.total > 0 && describeTally(snapshot.counts),
      this.describePace(),
      describeShortages(this.history),
    ];
    return [
      heading.filter(Boolean).join("\n"),
      describeStays(this.history),
      this.describeRunning(),
      this.describeFailures(readFailures(snapshot, ROWS_SHOWN, ALIKE_SHOWN)),
      [...notes.map((note) => `Note: ${printable(note)}.`), this.advice()].filter(Boolean).join("\n"),
    ].filter(Boolean).join("\n\n");
  }

  private reason(): string | undefined {
    const { subject: { job }, lastRun } = this.history;
    if (["queued", "failed-to-start"].includes(this.snapshot.runState)) return describeJobState(job!);
    return lastRun?.stopReason && describeStop(lastRun.stopReason);
  }

  /** The job's own messages are shown if it failed and no task is to blame. */
  private describeJob(): string | undefined {
    const { job } = this.history.subject, { runState, counts } = this.snapshot;
    if (!job) return undefined;
    const isToBlame = runState === "failed-to-start" || (hasFailed(job) && counts.failed === 0);
    return isToBlame ? describeJobFully(job) : describeJob(job);
  }

  private describePace(): string {
    const { lastRun: run, runs } = this.history;
    if (!run) return "";
    const hosts = presentHosts(run);
    const cpus = hosts.reduce((sum, host) => sum + host.cpus, 0);
    return [
      this.rate && this.secondsLeft && `${describeRate(this.rate)}, about ${describeTimeLeft(this.secondsLeft!)}`,
      hosts.length > 0 && `${counted(cpus, "CPU")} on ${counted(hosts.length, "host")}`,
      runs.length > 1 && `resumed ${counted(runs.length - 1, "time")}`,
    ].filter(Boolean).join("; ");
  }

  private describeRunning(): string {
    const { running } = this.snapshot;
    if (running.length === 0) return "";
    const rows = running.slice(0, ROWS_SHOWN).map((attempt) => [
      describeTask(this.history, attempt.id),
      hostNameOf(this.history.lastRun!, attempt),
      formatDuration(attempt.seconds),
      attempt.program,
      attempt.number > 1 ? `try ${attempt.number}` : "",
    ]);
    const more = running.length > rows.length ? `\n  and ${formatCount(running.length - rows.length)} more` : "";
    return `Running${more && ", longest first"}:\n${indented(rows)}${more}`;
  }

  private describeFailures({ causes, examples }: Failures): string {
    if (examples.length === 0) return "";
    const lines = ["Failed:"];
    for (const attempt of examples) {
      const name = describeTask(this.history, attempt.id);
      lines.push(printable(`  ${name}${describeFailure(attempt, this.history.lastRun!)}`));
      const command = this.history.commandOf(attempt.id);
      if (command) lines.push(`    $ ${printable(shorten(command, LONGEST_COMMAND))}`);
      for (const line of lastLines(attempt.stderr?.[1], STDERR_LINES_SHOWN)) lines.push(`    | ${line}`);
    }
    const unshown = this.snapshot.counts.failed - examples.length;
    if (unshown > 0) {
      const rows = causes.slice(0, ROWS_SHOWN).map((
        group,
      ) => [formatCount(group.count), group.program, group.cause, `on ${describeHosts(group)}`]);
      lines.push(`  and ${formatCount(unshown)} more`, "", "Failures by cause:", indented(rows));
    }
    return lines.join("\n");
  }

  private advice(): string {
    const { runState, counts: { failed, done, total } } = this.snapshot, { job } = this.history.subject;
    const canResume = runState === "interrupted" && done < total && (!job || (job.spec.workflow && isFinished(job)));
    return [
      failed > 0 && "`drover logs` with --failed prints the output of every failure.",
      this.history.liveRun?.isOpen && "It is open for more tasks until `drover close`.",
      runState === "finished" && this.snapshot.tasksIn("waiting").some((task) => this.history.isAdded(task)) &&
      "Run the same command again to run the tasks that were added.",
      canResume && "Run the same command again to resume.",
    ].filter(Boolean).join(" ");
  }
}
