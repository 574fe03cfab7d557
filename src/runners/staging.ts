// Runs a task in a scratch folder: copies its inputs in, runs it, delivers its outputs and removes the folder.
import { mkdirSync, mkdtempSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { causeOf, DroverError, trying } from "../base/errors.ts";
import { requireFolderName } from "../base/working-folder.ts";
import { listFolder, shownName, statIfThere } from "../base/file-names.ts";
import { printWarning } from "../base/print.ts";
import { statusOfExit } from "../base/status.ts";
import type { TaskFiles } from "../engine/graph/task.ts";
import type { Assignment } from "../engine/protocol/messages.ts";
import type { Completion, Runner } from "../engine/worker/runner.ts";
import { copyAll, type FileCopy, type FilePair, findPairs, moveAllOut, removeTree } from "../system/copy.ts";
import type { Reactor } from "../system/reactor.ts";
import { AsyncAttempt, failedWith } from "./async-attempt.ts";

/** A task that runs in a scratch folder. */
export interface StagedTask extends Pick<TaskFiles, "inputs"> {
  /** The folder in which each attempt gets one of its own. */
  readonly scratch: string;
  /** Relative paths of inputs start here. */
  readonly home: string;
  run(folder: string): Promise<Completion>;
  /** Takes the outputs out of the folder, and gives the attempt's result. If it rejects, the folder is kept. */
  deliver(folder: string, completion: Completion): Promise<Completion>;
  /** Moves a folder that is kept to where no later run clears it, and gives its new path. */
  keep?(folder: string): string;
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

/** Rejects if the task could not be started. */
export async function runStaged(attempt: AsyncAttempt, task: StagedTask): Promise<Completion> {
  const { scratch, inputs = [], home } = task;
  const folder = trying(`make a folder in ${scratch}`, () => {
    mkdirSync(scratch, { recursive: true });
    return mkdtempSync(resolve(scratch, "task-"));
  });
  let completion: Completion;
  try {
    const { pairs, missing } = findAll(inputs, home, folder);
    if (missing !== undefined) throw new DroverError(`its input ${shownName(missing)} does not exist`);
    if (pairs.length > 0) await copyAll(pairs, attempt.copyOptions);
    completion = await task.run(folder);
  } catch (error) {
    await removeScratch(folder);
    throw error;
  }
  try {
    completion = await task.deliver(folder, completion);
  } catch (error) {
    return failedWith(`${causeOf(error)}; its folder is kept: ${task.keep?.(folder) ?? folder}`, completion);
  }
  await removeScratch(folder);
  return completion;
}

/** For a task with `TaskOptions.files`. `runner` starts it, once its folder is ready. */
function statedFiles(attempt: AsyncAttempt, runner: Runner, assignment: Assignment): StagedTask {
  const extras = assignment.extras!, files = extras.files!, home = resolve(extras.cwd ?? ".");
  const { scratch, inputs, outputs = [], newFilesTo, remaps = {}, folderVariables = [] } = files;
  let before: Map<string, string> | undefined;
  return {
    scratch: scratch!,
    inputs,
    home,
    run(cwd): Promise<Completion> {
      if (newFilesTo !== undefined) before = stampsIn(cwd);
      const [stdin, stdout, stderr] = [files.stdin, files.stdout, files.stderr].map((at) => at && resolve(home, at));
      const task = { ...assignment, extras: { ...extras, cwd, files: { stdin, stdout, stderr, folderVariables } } };
      return attempt.run((complete) => runner.start(task, complete));
    },
    // What is there is delivered even if an output is missing or the program failed, since it may tell why.
    async deliver(folder, completion): Promise<Completion> {
      // A program that was stopped may have left half a file, which must not replace a whole one.
      if (attempt.isSignalled) return { ...completion, status: completion.status || statusOfExit(1) };
      if (files.onlyOnSuccess && completion.status !== 0) return completion;
      const fresh = before ? [...stampsIn(folder)].filter(([name, stamp]) => before!.get(name) !== stamp) : [];
      const wanted = [...outputs, ...fresh.map(([from]) => ({ from, to: `${newFilesTo}/` }))];
      const { pairs, missing } = findAll(wanted, folder, home);
      const remapped = pairs.flatMap((pair) => {
        const name = [relative(folder, pair.from), relative(home, pair.to)].find((each) => Object.hasOwn(remaps, each));
        return name === undefined ? pair : findPairs({ from: pair.from, to: remaps[name]! }, folder, home)!;
      });
      await moveAllOut(folder, remapped, attempt.copyOptions);
      if (missing === undefined || completion.status !== 0) return completion;
      throw new DroverError(`it did not make its declared output ${missing}`);
    },
  };
}

export function stagingRunner(reactor: Reactor, runner: Runner): Runner {
  requireFolderName();
  return {
    start: (task, complete) =>
      new AsyncAttempt(reactor, (attempt) => runStaged(attempt, statedFiles(attempt, runner, task)), complete),
  };
}
