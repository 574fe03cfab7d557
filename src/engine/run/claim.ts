// Makes a run's files its own: no second run may use them, and none may stand for two things.
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { DroverError, errorCode, ExitCode, Refusal, trying } from "../../base/errors.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import { outwaitGap } from "../state/gap.ts";
import { becomeOwner, lockWorkflowFile } from "../state/owner.ts";
import type { StatePaths } from "../state/paths.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";
import type { StopSignals } from "./signals.ts";

/** The same for all names of a regular file, whether or not it exists yet. Undefined for a device or a pipe. */
function identityOf(path: string): string | undefined {
  const stats = trying(`write ${path}`, () => statSync(path, { bigint: true, throwIfNoEntry: false }), Refusal);
  if (stats?.isDirectory()) throw new Refusal(`cannot write ${path}: Is a directory`);
  return !stats ? resolve(path) : stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
}

/** A slip such as `-o work.dag` would wipe out the workflow or its state. */
function refuseClashes(
  input: string | undefined,
  paths: StatePaths,
  { stdout, stderr, summary, elastic }: RunOptions,
): void {
  const files = [
    ["the workflow", input],
    ["the rescue file", paths.rescue],
    ["the journal", paths.journal],
    ["the run's key", elastic ? paths.secret : undefined],
    ["the summary", summary],
    ["the tasks' output", stdout === "stdout" ? undefined : stdout],
    ["the tasks' output", stderr === "stderr" ? undefined : stderr],
  ] as const;
  const roles = new Map<string, string>();
  for (const [role, path] of files) {
    const identity = path && identityOf(path);
    if (!identity) continue;
    const other = roles.get(identity) ?? role;
    if (other !== role) throw new Refusal(`${path} cannot be both ${other} and ${role}`);
    roles.set(identity, role);
  }
}

/** Whether a file that a coordinator would replace is the user's own, and not a key that a coordinator has written. */
function holdsOtherData(secretPath: string): boolean {
  try {
    return !/^($|\{"version":\d+,"key":"-----BEGIN )/.test(readFileSync(secretPath, "latin1"));
  } catch (error) {
    // The key of another user's run cannot be read, which joining that run will report.
    return !["ENOENT", "ESTALE", "EACCES"].includes(errorCode(error) ?? "");
  }
}

export interface Claim {
  /** False if `-n` has let it in beside another run. */
  readonly isOwner: boolean;
  /** For a run that ends before its writer has taken the owner record over. */
  release(): void;
  unlockWorkflow(): void;
}

export function checkStatePaths({ name, source }: FrontEnd, paths: StatePaths, options: RunOptions): void {
  if (/^\/(dev\/stdin|dev\/fd\/|proc\/self\/fd\/)/.test(paths.rescue)) {
    throw new Refusal(`a run's state cannot be kept beside ${name}; give the run a name with --name`);
  }
  refuseClashes(source.path, paths, options);
  if (options.elastic && holdsOtherData(paths.secret)) {
    throw new Refusal(`an elastic run keeps its key in ${paths.secret}, which holds something else; move that file`);
  }
}

function takeLocks({ name, source }: FrontEnd, paths: StatePaths, options: RunOptions): Claim {
  // Under another name, one file may be run several times at once.
  const isLockable = !options.nolock && source.path === name && statSync(name, { throwIfNoEntry: false })?.isFile();
  const unlock = isLockable ? lockWorkflowFile(name, paths.owner) : undefined;
  try {
    const lock = becomeOwner(name, paths.owner, batchJobId(), !options.nolock);
    return { isOwner: lock !== undefined, release: () => lock?.release(), unlockWorkflow: () => unlock?.() };
  } catch (error) {
    unlock?.();
    throw error;
  }
}

export async function claimRun(
  frontEnd: FrontEnd,
  paths: StatePaths,
  options: RunOptions,
  signals: StopSignals,
): Promise<Claim> {
  checkStatePaths(frontEnd, paths, options);
  if (options.nolock) return takeLocks(frontEnd, paths, options);
  const throwIfStopped = (): void => {
    if (signals.take() !== undefined) throw new DroverError("stopped before the run began", ExitCode.stopped);
  };
  for (;;) {
    const isStillClear = await outwaitGap(frontEnd.name, paths, throwIfStopped);
    const claim = takeLocks(frontEnd, paths, options);
    let isKept = false;
    try {
      isKept = isStillClear();
      if (isKept) return claim;
    } finally {
      if (!isKept) {
        claim.release();
        claim.unlockWorkflow();
      }
    }
  }
}
