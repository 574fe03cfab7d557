// Runs a task that states its files (`TaskOptions.files`): copies its inputs in, runs it, and delivers its outputs.
import { closeSync, mkdirSync, mkdtempSync, openSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { closeRaw, openRaw } from "../../ffi/descriptors.ts";
import { cString } from "../../ffi/runtime.ts";
import { causeOf, DroverError, trying } from "../base/errors.ts";
import { listFolder, statIfThere } from "../base/file-names.ts";
import { printWarning } from "../base/print.ts";
import { statusOfExit } from "../base/status.ts";
import type { StreamFiles, TaskFiles } from "../engine/graph/task.ts";
import type { Assignment, Extras } from "../engine/protocol/messages.ts";
import type { Completion, Runner } from "../engine/worker/runner.ts";
import { copyAll, type FileCopy, type FilePair, findPairs, moveAllOut, removeTree } from "../system/copy.ts";
import type { Reactor } from "../system/reactor.ts";
import { AsyncAttempt, failedWith } from "./async-attempt.ts";

export type Descriptors = NonNullable<Extras["streams"]>;

/** Relative names start at `folder`. The files for output are emptied. Close the result with `closeStreams`. */
export function openStreams({ stdin, stdout, stderr }: StreamFiles, folder: string): Descriptors {
  const streams: Descriptors = {};
  const open = (name: string, isOutput: boolean): number =>
    trying(`${isOutput ? "write" : "read"} ${name}`, () => {
      // The runtime creates the file, or says why it cannot. Only libc's descriptors can be given to a process.
      closeSync(openSync(resolve(folder, name), isOutput ? "w" : "r"));
      const fd = openRaw(cString(resolve(folder, name)), isOutput);
      if (fd < 0) throw new Error("it cannot be opened");
      return fd;
    });
  try {
    if (stdin) streams.stdin = open(stdin, false);
    if (stdout) streams.stdout = open(stdout, true);
    const isShared = stdout && stderr && resolve(folder, stderr) === resolve(folder, stdout);
    if (stderr) streams.stderr = isShared ? streams.stdout : open(stderr, true);
    return streams;
  } catch (error) {
    closeStreams(streams);
    throw error;
  }
}

export function closeStreams(streams: Descriptors): void {
  for (const fd of new Set(Object.values(streams))) closeRaw(fd);
}

/** A folder that stays behind is no reason to fail a task. */
export function removeScratch(folder: string): Promise<void> {
  return removeTree(folder).catch((error) => printWarning(`cannot remove ${folder}: ${causeOf(error)}`));
}

function findAll(copies: readonly FileCopy[], from: string, to: string): { pairs: FilePair[]; missing?: string } {
  const found = copies.map((copy) => findPairs(copy, from, to));
  const missing = copies.find(({ isOptional }, at) => !found[at] && !isOptional)?.from;
  return { pairs: found.flatMap((pairs) => pairs ?? []), missing };
}

/** For each plain file at the top of the folder, a text that changes when the file does. */
function stampsIn(folder: string): Map<string, string> {
  return new Map(
    listFolder(folder).flatMap((name) => {
      const found = statIfThere(join(folder, name));
      return found?.isFile() ? [[name, `${found.ino} ${found.size} ${found.mtimeMs}`]] : [];
    }),
  );
}

/** What is there is delivered even if an output is missing or the program failed, since it may tell why. */
async function deliver(
  attempt: AsyncAttempt,
  { outputs = [], newFilesTo, remaps = {} }: TaskFiles,
  [folder, home]: [string, string],
  before: ReadonlyMap<string, string> | undefined,
): Promise<string | undefined> {
  const fresh = before ? [...stampsIn(folder)].filter(([name, stamp]) => before.get(name) !== stamp) : [];
  const wanted = [...outputs, ...fresh.map(([from]) => ({ from, to: `${newFilesTo}/` }))];
  const { pairs, missing } = findAll(wanted, folder, home);
  const remapped = pairs.flatMap((pair) => {
    const name = [relative(folder, pair.from), relative(home, pair.to)].find((each) => Object.hasOwn(remaps, each));
    return name === undefined ? pair : findPairs({ from: pair.from, to: remaps[name]! }, folder, home)!;
  });
  await moveAllOut(folder, remapped, attempt.copyOptions);
  return missing;
}

async function runStaged(attempt: AsyncAttempt, runner: Runner, assignment: Assignment): Promise<Completion> {
  const { files, ...extras } = assignment.extras!, home = resolve(extras.cwd ?? ".");
  const { scratch, inputs = [], newFilesTo, folderVariables = [] } = files!;
  const runIn = async (cwd: string): Promise<Completion> => {
    const streams = openStreams(files!, home);
    const env = { ...Object.fromEntries(folderVariables.map((name) => [name, cwd])), ...extras.env };
    const task = { ...assignment, extras: { ...extras, cwd, env, streams } };
    return await attempt.run((complete) => runner.start(task, complete)).finally(() => closeStreams(streams));
  };
  if (scratch === undefined) return await runIn(home);
  const folder = trying(`make a folder in ${scratch}`, () => {
    mkdirSync(scratch, { recursive: true });
    return mkdtempSync(resolve(scratch, "task-"));
  });
  let completion: Completion, before: Map<string, string> | undefined;
  try {
    const { pairs, missing } = findAll(inputs, home, folder);
    if (missing !== undefined) throw new DroverError(`its input ${missing} does not exist`);
    await copyAll(pairs, attempt.copyOptions);
    if (newFilesTo !== undefined) before = stampsIn(folder);
    completion = await runIn(folder);
  } catch (error) {
    await removeScratch(folder);
    throw error;
  }
  // A program that was stopped may have left half a file, which must not replace a whole one.
  if (attempt.isSignalled) {
    await removeScratch(folder);
    return { ...completion, status: completion.status || statusOfExit(1) };
  }
  try {
    const missing = await deliver(attempt, files!, [folder, home], before);
    if (missing !== undefined && completion.status === 0) {
      throw new DroverError(`it did not make its declared output ${missing}`);
    }
  } catch (error) {
    return failedWith(`${causeOf(error)}; its folder is kept: ${folder}`, completion);
  }
  await removeScratch(folder);
  return completion;
}

/** `runner` starts the task itself, once its folder is ready. */
export function stagingRunner(reactor: Reactor, runner: Runner): Runner {
  return {
    start: (task, complete) => new AsyncAttempt(reactor, (attempt) => runStaged(attempt, runner, task), complete),
  };
}
