// A folder of saved states, `1.state`, `2.state` and so on. Each appears whole or not at all.
import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trying } from "../../base/errors.ts";
import { ensureFolder } from "../../base/folders.ts";
import { readUserFile, sizeLimit } from "../../base/read-file.ts";
import { parseCheckpoint, printCheckpoint } from "../../languages/jdl/checkpoint.ts";
import type { CheckpointState } from "../../languages/jdl/job.ts";
import { syncFolderOf } from "../../system/sync.ts";

/** A job that appends at every step would otherwise fill space with the square of its steps. */
export const STATES_KEPT = 100;

export function readState(path: string): CheckpointState {
  return parseCheckpoint(readUserFile(path, sizeLimit(256, "a checkpoint")).toString(), path);
}

/** Survives a crash of the machine. */
export function writeState(path: string, state: CheckpointState): void {
  trying(`write ${path}`, () => {
    writeFileSync(`${path}.part`, `${printCheckpoint(state)}\n`, { flush: true });
    renameSync(`${path}.part`, path);
    syncFolderOf(path);
  });
}

/** The latest first. */
function numbersIn(folder: string): number[] {
  const names = existsSync(folder) ? trying(`read ${folder}`, () => readdirSync(folder)) : [];
  return names.filter((name) => /^\d+\.state$/.test(name)).map((name) => parseInt(name)).sort((a, b) => b - a);
}

/** The latest state, or the one saved `back` saves before it. */
export function savedState(folder: string, back = 0): CheckpointState | undefined {
  const number = numbersIn(folder)[back];
  return number === undefined ? undefined : readState(join(folder, `${number}.state`));
}

export function saveState(folder: string, state: CheckpointState, jobId: string): CheckpointState {
  const numbers = numbersIn(folder);
  const number = (numbers[0] ?? 0) + 1;
  const saved = { ...state, stateId: `${jobId}/${number}` };
  ensureFolder(folder);
  writeState(join(folder, `${number}.state`), saved);
  for (const old of numbers.slice(STATES_KEPT - 1)) rmSync(join(folder, `${old}.state`), { force: true });
  return saved;
}
