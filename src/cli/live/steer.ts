// The commands that send a live run a request: `close`, `cancel --task`, and `cancel` for a run that no job holds.
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { DroverError, errorCode, Refusal, trying } from "../../base/errors.ts";
import { printJson, printLine, printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { counted } from "../../base/units.ts";
import { until } from "../../base/until.ts";
import { someOf } from "../../base/wording.ts";
import { sendRequest } from "../../engine/requests/send.ts";
import { liveOwner } from "../../engine/state/owner.ts";
import { folderInPlace, isFinished } from "../../sites/jobs/record.ts";
import { describeHolder, type Holder, livenessOf } from "../../system/lock/holder.ts";
import { History, type Subject } from "../../views/history/history.ts";
import { START_SECONDS } from "../../views/status/polling.ts";
import { matchTasks } from "../../views/status/task.ts";
import { isFile, type SubjectOptions } from "../subject.ts";
import { isRunBy, requireTarget, subjectOf, type Target } from "../target.ts";

/** In place of `START_SECONDS` where an earlier run has left its files, so that there is likely to be no new one. */
const RESTART_SECONDS = 1;
/** A run that is stuck, as on a stalled disk, is signalled after this long if it is on this machine. */
const STOP_PATIENCE_SECONDS = 4;

export interface TaskFlags extends SubjectOptions {
  readonly task: string[];
  readonly idFile?: string;
  readonly json?: boolean;
}

export function nothingToWaitFor(name: string): Refusal {
  return new Refusal(`${name} has not been run or submitted, so there is nothing to wait for`);
}

/** The run's files, which must be the ones that its job uses and not copies. */
export async function reachableSubject(target: Target, options: SubjectOptions): Promise<Subject> {
  const { name, job, local } = target;
  if (job && !job.spec.workflow && !(local && isFinished(job))) {
    throw new Refusal(
      `${name} is a job and not the run of a workflow; \`drover cancel ID\` ends it, or one of its nodes`,
    );
  }
  if (job && !isFinished(job) && job.attempts.length > 0 && !folderInPlace(job)) {
    throw new Refusal(`${name} runs on another machine as ${job.id}; give this command there, in the job's folder`);
  }
  return job?.spec.workflow && !(local && (isFinished(job) || isRunBy(job, local)))
    ? await subjectOf(target, options)
    : local!;
}

/** With `--task` there is one run, so further words are tasks too. */
export function splitTaskWords(words: string[], flags: TaskFlags): [run: string | undefined, patterns: string[]] {
  if (flags.idFile !== undefined) throw new Refusal("--task goes with one run, and not with --id-file");
  return [words[0], [...flags.task, ...words.slice(1)]];
}

export async function closeCommand(word: string | undefined, flags: SubjectOptions): Promise<void> {
  const target = await requireTarget(word, { ...flags, skipsSites: true });
  const { name, paths } = await reachableSubject(target, flags);
  const patience = isFile(paths.rescue) ? RESTART_SECONDS : START_SECONDS;
  await until(() => liveOwner(paths.owner) !== undefined, currentTime() + patience);
  if (await sendRequest(paths, { kind: "close" })) return printLine(printable(`${name}: closed`));
  const [job] = target.openJobs;
  if (job) throw new DroverError(`${name} is not closed, since its job ${job.id} has not started it yet`);
  printMessage(`${name} is not running`);
}

export async function cancelTasks(words: string[], flags: TaskFlags): Promise<void> {
  const [word, patterns] = splitTaskWords(words, flags);
  const subject = await reachableSubject(await requireTarget(word, { ...flags, skipsSites: true }), flags);
  const history = await History.read(subject);
  const tasks = matchTasks(history, patterns).map((task) => history.graph.id(task));
  const answer = await sendRequest(subject.paths, { kind: "cancel", tasks }), cancelled = answer?.cancelled ?? [];
  if (!answer) printMessage(`${subject.name} is not running`);
  else if (cancelled.length < tasks.length) {
    const ended = [...new Set(tasks).difference(new Set(cancelled))];
    printMessage(printable(`${counted(ended.length, "task")} had ended already (${someOf(ended)})`));
  }
  if (flags.json) printJson({ cancelled });
  else if (cancelled.length > 0) {
    printLine(printable(`${subject.name}: cancelled ${counted(cancelled.length, "task")} (${someOf(cancelled)})`));
  }
}

/** Only on the same machine is it certain that the process id still belongs to the run. */
function signalOwner(name: string, owner: Holder): void {
  if (livenessOf(owner, Infinity) !== "alive") {
    const advice = owner.jobId ? `cancel batch job ${owner.jobId}, or run this command` : "run this command";
    throw new DroverError(`${name} is being run by ${describeHolder(owner)}; to stop it, ${advice} on ${owner.host}`);
  }
  trying(`stop ${describeHolder(owner)}`, () => {
    try {
      process.kill(owner.pid, "SIGTERM");
    } catch (error) {
      if (errorCode(error) !== "ESRCH") throw error;
    }
  });
}

/** Stops the run as Ctrl-C would, and waits until it has put its state in order. False if it was not running. */
export async function stopRun({ name, paths }: Subject): Promise<boolean> {
  const first = liveOwner(paths.owner), isHere = livenessOf(first, Infinity) === "alive";
  try {
    if (!await sendRequest(paths, { kind: "stop" }, isHere ? STOP_PATIENCE_SECONDS : Infinity)) {
      return first !== undefined;
    }
  } catch (error) {
    // A signal still reaches a run of an older drover, or one whose disk is full or has stalled.
    if (!(error instanceof DroverError) || !first || (first.protocol && !isHere)) throw error;
    signalOwner(name, first);
  }
  const pid = liveOwner(paths.owner)?.pid;
  return pid === undefined || await until(() => liveOwner(paths.owner)?.pid !== pid, Infinity);
}
