// Presents a command job or a JDL job as a run, whose tasks are its nodes or else the job itself. The job's records
// are written out as a journal and a rescue file, so every view works on jobs without knowing of them.
import { Buffer } from "node:buffer";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trying } from "../../base/errors.ts";
import { statusOfExit } from "../../base/status.ts";
import type { Summary } from "../../engine/coordinator/events.ts";
import { type Outcome, OUTCOMES } from "../../engine/protocol/messages.ts";
import { encodeFrame } from "../../engine/state/journal-frames.ts";
import {
  type AttemptRow,
  Frame,
  type OutputRow,
  type StartRow,
  type TaskRow,
} from "../../engine/state/journal-records.ts";
import type { StatePaths } from "../../engine/state/paths.ts";
import { restorePlan } from "../../languages/jdl/load.ts";
import { storedPlan } from "../../sites/jobs/composite.ts";
import { nodeFolderName } from "../../sites/jobs/ids.ts";
import { tailOf } from "../../sites/jobs/output.ts";
import {
  hasSucceeded,
  isFinished,
  type JobRecord,
  type JobState,
  outcomeOf,
  type Transition,
} from "../../sites/jobs/record.ts";
import { jobPath, readNodes } from "../../sites/jobs/store.ts";
import { endOf, submissionOf } from "./job-facts.ts";

const ROWS_PER_FRAME = 1024;

/** The states that end an attempt. It goes back to Waiting if it could not be handed over and is retried. */
const OUTCOME_OF_STATE: Partial<Record<JobState, Outcome>> = {
  "Done (Success)": "done",
  "Done (Exit Code !=0)": "failed",
  "Done (Failed)": "failed",
  Aborted: "failed",
  Waiting: "failed",
  Cancelled: "cancelled",
};

function taskIdOf({ id, spec }: JobRecord): string {
  return spec.node === undefined ? id : nodeFolderName(spec.node);
}

/** A JDL job may send a stream to a file of its own, which is here if the output sandbox lists it. */
function streamRow(job: JobRecord, number: number, stream: string, ownFile: string | undefined): OutputRow | null {
  const folder = jobPath(job.id, `attempt-${number}`), own = ownFile && join(folder, "work", ownFile);
  const path = own && existsSync(own) ? own : join(folder, stream), { size, bytes } = tailOf(path);
  return size === 0 ? null : [size, bytes, path, 0];
}

/** The transitions of each attempt, which begins when the job is given a site. */
function transitionsByAttempt({ history }: JobRecord): Transition[][] {
  const attempts: Transition[][] = [];
  for (const transition of history) {
    if (transition.state === "Ready") attempts.push([]);
    attempts.at(-1)?.push(transition);
  }
  return attempts;
}

function noteAttempts(job: JobRecord, sites: string[], starts: StartRow[], rows: AttemptRow[]): void {
  const { executable, stdOutput, stdError, resources: { cpus, gpusPerHost } } = job.spec.description;
  const transitions = transitionsByAttempt(job);
  job.attempts.forEach(({ site }, index) => {
    const steps = transitions[index] ?? [], number = index + 1, isLast = number === job.attempts.length;
    const running = steps.find(({ state }) => state === "Running");
    const end = steps.find(({ state }) => OUTCOME_OF_STATE[state]), start = (running ?? end)?.time;
    if (start === undefined) return;
    if (!sites.includes(site)) sites.push(site);
    const row: StartRow = [taskIdOf(job), number, sites.indexOf(site), 0, start, cpus];
    if (!end) return void starts.push(row);
    const outcome = OUTCOME_OF_STATE[end.state]!, exitCode = isLast ? job.exitCode : undefined;
    rows.push([
      ...row,
      Math.max(0, end.time - start),
      OUTCOMES.indexOf(outcome),
      statusOfExit(exitCode ?? 1),
      isLast && isFinished(job) && outcome !== "done",
      0,
      executable,
      job.spec.batch?.memory ?? 0,
      gpusPerHost,
      0,
      null,
      exitCode === undefined ? end.reason : null,
      streamRow(job, number, "stdout", stdOutput),
      stdError !== undefined && stdError === stdOutput ? null : streamRow(job, number, "stderr", stdError),
    ]);
  });
}

function taskRows(whole: JobRecord, nodes: readonly JobRecord[]): TaskRow[] {
  const parents = nodes.map((): JobRecord[] => []);
  const plan = whole.spec.composite && restorePlan(storedPlan(whole.id));
  plan?.edges.parents.forEach((parent, edge) => parents[plan.edges.children[edge]!]!.push(nodes[parent]!));
  return nodes.map((node, index) => {
    const { executable, arguments: words } = plan?.node(index) ?? node.spec.description;
    // A node that was given up because of its parent is blocked, and has not failed itself.
    const isGivenUp = isFinished(node) && node.attempts.length === 0 && parents[index]!.every(hasSucceeded);
    return [taskIdOf(node), parents[index]!.map(taskIdOf), executable, {
      ...node.spec.node !== undefined && node.spec.node !== taskIdOf(node) && { label: node.spec.node },
      command: `${executable} ${words}`.trim(),
      ...isGivenUp && { verdict: "failed", reason: node.reason ?? outcomeOf(node) },
    }];
  });
}

function framesOf<Kind extends typeof Frame.tasks | typeof Frame.attempts | typeof Frame.starts>(
  kind: Kind,
  rows: Parameters<typeof encodeFrame<Kind>>[1],
): Buffer[] {
  const count = Math.ceil(rows.length / ROWS_PER_FRAME);
  return Array.from(
    { length: count },
    (_, at) => encodeFrame(kind, rows.slice(at * ROWS_PER_FRAME, (at + 1) * ROWS_PER_FRAME) as typeof rows),
  );
}

export function writeAsRun(job: JobRecord, paths: StatePaths): void {
  const nodes = job.spec.composite ? readNodes(job) : [job], total = nodes.length;
  const sites: string[] = [], starts: StartRow[] = [], attempts: AttemptRow[] = [];
  for (const node of nodes) noteAttempts(node, sites, starts, attempts);
  // A journal has the attempts in the order in which they ended.
  attempts.sort((one, other) => one[4] + one[6] - other[4] - other[6]);
  const [start, time] = [submissionOf(job), endOf(job)];
  const stopReason = outcomeOf(job) === "Cancelled" ? { kind: "error", message: "it was cancelled" } : undefined;
  const frames = [
    encodeFrame(Frame.run, { start, isFresh: true, source: { kind: "job" }, total, doneEarlier: 0, defaults: {} }),
    encodeFrame(Frame.hosts, sites.map((name) => ({ name, cpus: 0, memory: 0, gpus: 0, slots: 0, isPrivate: true }))),
    ...framesOf(Frame.tasks, taskRows(job, nodes)),
    ...framesOf(Frame.attempts, attempts),
    ...framesOf(Frame.starts, starts),
    // The views count the tasks themselves, so most of a summary can be left out.
    ...time === undefined ? [] : [encodeFrame(Frame.end, { time, summary: { total, stopReason } as Summary })],
  ];
  trying(`write ${paths.journal}`, () => {
    writeFileSync(paths.journal, Buffer.concat(frames));
    writeFileSync(paths.rescue, `\n${nodes.filter(hasSucceeded).map((node) => `DONE ${taskIdOf(node)}\n`).join("")}`);
  });
}
