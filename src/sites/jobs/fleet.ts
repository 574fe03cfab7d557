// A fleet is the job of `submit --elastic`. It has a folder on its site but is never in a queue itself. Each of its
// allocations is a job of its own, ID.1, ID.2 and so on, and they all join one elastic run in the fleet's folder.
import { join } from "node:path";
import { DroverError, ExitCode } from "../../base/errors.ts";
import { shellJoin, shellQuote } from "../../base/shell.ts";
import { installDrover } from "../install.ts";
import { schedulerPeriod } from "../resource.ts";
import { lastLine } from "../session.ts";
import { demandWords } from "./attempt-script.ts";
import { createJob } from "./create.ts";
import { collect, deliverOutputs, siteOf, TIME_LIMIT } from "./ending.ts";
import { type FleetShape, isFailure, reasonToStop, type RunOutlook, wantedAllocations } from "./fleet-rule.ts";
import { type Allocation, type FleetState, readFleet, saveFleet, WITHDRAWN } from "./fleet-state.ts";
import { runOptionOf } from "./lookup.ts";
import { isFinished, type JobRecord, type JobSpec, moveTo, now, outcomeOf, resourceOf } from "./record.ts";
import { stepTogether } from "./steps.ts";
import { CANCELLED, stopJobs } from "./stop.ts";
import {
  environmentOf,
  fetchedFolder,
  findJob,
  isCancelWanted,
  jobPath,
  readJob,
  readText,
  saveJob,
  touch,
} from "./store.ts";

function shapeOf({ spec, attempts }: JobRecord, { firstTasks }: FleetState): FleetShape {
  const { hosts: hostsEach = 1, cpus, wholeHosts, seconds } = spec.description.resources, { queue } = attempts.at(-1)!;
  const slotsEach = hostsEach * Number(runOptionOf(spec, "--slots")) ||
    Math.max(cpus, wholeHosts ? hostsEach * queue.cpusPerHost : 0);
  const secondsEach = 60 * Number(runOptionOf(spec, "--max-wall-time")) || seconds || 60 * (queue.wallMinutes ?? 0) ||
    Infinity;
  return { maxJobs: spec.maxJobs!, hostsEach, slotsEach, secondsEach, firstTasks };
}

/** The journal may be large and on another machine, so the site's own drover reads it. */
async function lookAtRun(job: JobRecord): Promise<RunOutlook> {
  const { home, workFolder } = job.attempts.at(-1)!, site = siteOf(job);
  const words = demandWords(job.spec, await installDrover(site, home));
  const { code, stdout, stderr } = await site.session.run(`cd ${shellQuote(workFolder)} && ${shellJoin(words)}`);
  if (code !== 0) throw new DroverError(`cannot read the state of the run: ${lastLine(stderr)}`);
  return JSON.parse(lastLine(stdout));
}

function allocationSpec({ id, spec, attempts }: JobRecord, { earlierEnd }: FleetState): JobSpec {
  const { candidate, workFolder } = attempts.at(-1)!;
  return {
    ...spec,
    ...{ maxJobs: undefined, file: undefined, parent: id, site: candidate, workFolder },
    description: { ...spec.description, inputs: [], outputs: [] },
    workflow: { ...spec.workflow!, skipsIfEndedAfter: earlierEnd },
  };
}

/** Unless it was orderly: why the allocation's job ended. */
function faultOf(job: JobRecord): string | undefined {
  const { exitCode, reason = "" } = job;
  if (exitCode === ExitCode.ok || exitCode === ExitCode.stopped || TIME_LIMIT.test(reason)) return undefined;
  if (exitCode !== undefined) return `drover exited with code ${exitCode}; see ${job.spec.description.stdError}`;
  const complaint = lastLine(readText(join(fetchedFolder(job), "stderr")) ?? "");
  return complaint ? `${reason}: ${complaint}` : reason;
}

/** Counts an allocation that has ended as a failure or not, and says how it ended. */
function judge(fleet: FleetState, allocation: Allocation, job: JobRecord, { progress }: RunOutlook): string {
  if (outcomeOf(job) === "Cancelled") return allocation.isWithdrawn ? WITHDRAWN : job.reason!;
  if (fleet.ending && job.exitCode === fleet.ending.exitCode) return "it ended with the run";
  if (fleet.ending && job.exitCode === ExitCode.ok) return "the run had ended when it started";
  const fault = faultOf(job), sawProgress = progress !== allocation.progress;
  const [start, end] = [job.history.find(({ state }) => state === "Running"), job.history.at(-1)!];
  const text = fault ?? `it left at its time limit or when idle${sawProgress ? "" : ", and no task had finished"}`;
  const hasFailed = isFailure({ wasOrderly: !fault, seconds: end.time - (start ?? end).time, sawProgress });
  fleet.failures = hasFailed ? [...fleet.failures, text] : [];
  return text;
}

/** Decides what to submit and what to withdraw. `jobs` are those of the allocations that have not been judged. */
function plan(job: JobRecord, fleet: FleetState, jobs: ReadonlyMap<Allocation, JobRecord>, outlook: RunOutlook): void {
  const shape = shapeOf(job, fleet), { allocations } = fleet;
  fleet.earlierEnd ??= outlook.ending?.time ?? 0;
  if (outlook.ending && outlook.ending.time > fleet.earlierEnd) fleet.ending = outlook.ending;
  const ended = [...jobs].filter(([, each]) => isFinished(each));
  ended.sort(([, one], [, other]) => one.history.at(-1)!.time - other.history.at(-1)!.time);
  for (const [allocation, each] of ended) allocation.end = judge(fleet, allocation, each, outlook);
  fleet.stopReason ??= reasonToStop(shape, outlook, fleet.failures);

  const open = allocations.filter(({ end, isWithdrawn }) => end === undefined && !isWithdrawn);
  const queued = open.filter((allocation) => jobs.get(allocation)!.state !== "Running");
  const isOver = (fleet.ending ?? fleet.stopReason) !== undefined;
  const wanted = isOver ? 0 : wantedAllocations(shape, outlook, open.length - queued.length);
  // The newest have waited least. One that is running is left to its idle timeout, since it may hold tasks.
  for (const allocation of queued.reverse().slice(0, Math.max(0, open.length - wanted))) allocation.isWithdrawn = true;
  const room = shape.maxJobs - allocations.filter(({ end }) => end === undefined).length;
  for (let more = Math.min(room, wanted - open.length); more > 0; more--) {
    allocations.push({ id: `${job.id}.${allocations.length + 1}`, progress: outlook.progress });
  }
}

/** Makes and cancels jobs until they are as the fleet's state says. Gives those that have not been judged. */
async function carryOut(job: JobRecord, fleet: FleetState): Promise<Map<Allocation, JobRecord>> {
  const open = fleet.allocations.filter(({ end }) => end === undefined);
  for (const { id, isWithdrawn } of open) {
    if (!findJob(id)) await createJob(allocationSpec(job, fleet), { id, environment: environmentOf(job.id) });
    if (isWithdrawn) touch(jobPath(id, "cancel"));
  }
  const unwanted = open.map(({ id }) => readJob(id))
    .filter((each) => !isFinished(each) && !each.trouble && isCancelWanted(each.id));
  for (const { id } of unwanted) await stepTogether([id], true, stopJobs);
  return new Map(open.map((allocation) => [allocation, readJob(allocation.id)]));
}

async function finish(job: JobRecord, { ending, stopReason }: FleetState): Promise<void> {
  await deliverOutputs(job, (await collect(job)).complaints);
  if (ending && !ending.wasRequested) {
    job.exitCode = ending.exitCode;
    moveTo(job, ending.exitCode === ExitCode.ok ? "Done (Success)" : "Done (Exit Code !=0)", ending.reason);
  } else if (ending || isCancelWanted(job.id)) moveTo(job, CANCELLED.state, CANCELLED.reason);
  else moveTo(job, "Aborted", stopReason);
}

/** For `logs` and `output`. */
function noteEnds({ diagnostics }: JobRecord, { allocations }: FleetState): void {
  const known = new Set(diagnostics.map(({ text }) => text));
  for (const { id, end } of allocations) {
    const text = `allocation ${id}: ${end}`;
    if (end !== undefined && !known.has(text)) diagnostics.push({ stage: "execution", text });
  }
}

function noteState(job: JobRecord, { stopReason }: FleetState, open: readonly JobRecord[]): void {
  const running = open.filter(({ state }) => state === "Running"), queued = open.length - running.length;
  const state = running.length > 0 ? "Running" : "Scheduled";
  if (job.state !== state && open.length > 0) moveTo(job, state);
  const counts = `allocations: ${running.length} running, ${queued} queued`;
  const obstacle = open.find((each) => !running.includes(each))?.reason;
  job.reason = counts + (stopReason ? `; no more are submitted, as ${stopReason}` : obstacle ? ` (${obstacle})` : "");
}

/** One step for a fleet whose folder is ready. The caller holds its lock. */
export async function tendFleet(job: JobRecord): Promise<void> {
  if (isFinished(job)) return;
  const fleet = readFleet(job.id), stored = JSON.stringify(readJob(job.id));
  let jobs = await carryOut(job, fleet);
  const isDue = Math.abs(now() - fleet.lookedAt) >= schedulerPeriod(resourceOf(job));
  if (!isCancelWanted(job.id) && (isDue || jobs.values().some(isFinished))) {
    // The jobs were read first, so the run's files hold all that the ended ones have done.
    plan(job, fleet, jobs, await lookAtRun(job));
    saveFleet(job.id, { ...fleet, lookedAt: now() });
    jobs = await carryOut(job, fleet);
  }
  const open = [...jobs.values()].filter((each) => !isFinished(each));
  const isOver = isCancelWanted(job.id) ? open.length === 0 : jobs.size === 0 && (fleet.ending ?? fleet.stopReason);
  noteEnds(job, fleet);
  if (isOver) await finish(job, fleet);
  else noteState(job, fleet, open);
  if (JSON.stringify(job) !== stored) saveJob(job);
}
