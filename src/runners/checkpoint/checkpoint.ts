// How a Checkpointable job records its progress. `$DROVER_CHKPT` and the library both call this.
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { sleepSync } from "../../base/clock.ts";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { currentLabel, printCheckpoint, stepCount } from "../../languages/jdl/checkpoint.ts";
import type { CheckpointState } from "../../languages/jdl/job.ts";
import { type Release, tryLock } from "../../system/lock/lock.ts";
import { SAVED_FOLDER, STATE_FILE } from "../../sites/jobs/checkpoint-files.ts";
import { readState, savedState, saveState, STATES_KEPT } from "../../sites/jobs/saved-states.ts";

const LOCK_POLL_SECONDS = 0.002;

export interface Checkpoint {
  /** The current step's label, or its number as text. Undefined when no step is left. */
  current(): string | undefined;
  /** Moves on one step, and then acts as `current`. */
  next(): string | undefined;
  /** Replaces a value. Names ignore case, and values are kept as text. */
  set(name: string, value: string | number): void;
  /** Adds to a list of values. */
  append(name: string, value: string | number): void;
  /** Undefined if unset. In a PostJob, `part` reads the last state of that part. */
  get(name: string, options?: { part?: number }): string[] | undefined;
  /** Commits the step and the values. Changes that are not saved die with the attempt. */
  save(): void;
  /** Goes back to the latest saved state, or to the one saved `back` saves before it. */
  load(back?: number): void;
}

function attemptPath(name: string): string {
  const command = process.env.DROVER_CHKPT;
  if (!command) throw new Refusal("checkpoints work only inside a JDL job whose JobType is Checkpointable");
  return join(dirname(command), name);
}

/** The job's processes take turns. */
function change(edit: (state: CheckpointState) => CheckpointState): CheckpointState {
  const path = attemptPath(STATE_FILE);
  let release: Release | undefined;
  while (!(release = tryLock(`${path}.lock`))) sleepSync(LOCK_POLL_SECONDS);
  try {
    const state = edit(readState(path));
    trying(`write ${path}`, () => {
      writeFileSync(`${path}.${process.pid}`, printCheckpoint(state));
      renameSync(`${path}.${process.pid}`, path);
    });
    return state;
  } finally {
    release();
  }
}

function indexOf({ userData }: CheckpointState, name: string): number {
  return userData.findIndex((entry) => entry.name.toLowerCase() === name.toLowerCase());
}

function store(name: string, value: string | number, keepsOthers: boolean): void {
  if (`${name}${value}`.includes("\0")) throw new Refusal("a checkpoint cannot hold a NUL character");
  change((state) => {
    const { userData } = state;
    const at = indexOf(state, name);
    const values = [...keepsOthers ? userData[at]?.values ?? [] : [], String(value)];
    return { ...state, userData: userData.toSpliced(at < 0 ? userData.length : at, 1, { name, values }) };
  });
}

function stateOfPart(part: number): CheckpointState {
  const path = attemptPath(`work/parts/part_${part}.state`);
  if (!existsSync(path)) throw new Refusal(`there is no part ${part}; a PostJob can read its parts, counted from 0`);
  return readState(path);
}

function loaded(back: number): CheckpointState {
  const state = savedState(attemptPath(SAVED_FOLDER), back);
  if (state) return state;
  if (back >= STATES_KEPT) throw new DroverError(`only the last ${STATES_KEPT} states are kept`);
  throw new DroverError(back === 0 ? "no state has been saved" : `no state was saved ${back} before the latest`);
}

export const checkpoint: Checkpoint = {
  current: () => currentLabel(readState(attemptPath(STATE_FILE))),
  next: () =>
    currentLabel(
      change((state) => ({ ...state, currentStep: Math.min(state.currentStep + 1, stepCount(state.jobSteps)) })),
    ),
  set: (name, value) => store(name, value, false),
  append: (name, value) => store(name, value, true),
  get(name, { part } = {}) {
    const state = part === undefined ? readState(attemptPath(STATE_FILE)) : stateOfPart(part);
    return state.userData[indexOf(state, name)]?.values.slice();
  },
  save: () => void change((state) => saveState(attemptPath(SAVED_FOLDER), state, process.env.DROVER_JOB_ID ?? "job")),
  load: (back = 0) => void change(() => loaded(back)),
};
