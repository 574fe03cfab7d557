// Keeps a second run of the same workflow out.
import { statSync } from "node:fs";
import { printMessage } from "../base/print.ts";
import { batchJobId } from "../machine/time-limit.ts";
import { lockWorkflow } from "../state/lock.ts";
import { describeOwner, Ownership } from "../state/owner.ts";
import type { StatePaths } from "../state/paths.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";

/** Returns the owner record to keep fresh, and how to let go of everything. */
export function claimRun({ name, source }: FrontEnd, paths: StatePaths, options: RunOptions): [Ownership, () => void] {
  // Under another name, one file may be run several times at once.
  const isLockable = !options.nolock && source.path === name && statSync(name, { throwIfNoEntry: false })?.isFile();
  const unlock = isLockable ? lockWorkflow(name, paths.owner) : undefined;
  const ownership = new Ownership(paths.owner, batchJobId());
  try {
    ownership.claim(
      name,
      !options.nolock,
      (owner) => printMessage(`checking whether ${describeOwner(owner)} is still running`),
    );
  } catch (error) {
    unlock?.();
    throw error;
  }
  return [ownership, () => {
    ownership.release();
    unlock?.();
  }];
}
