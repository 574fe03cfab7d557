// A run's lock, FILE.owner. A second run and `drover status` both go by it.
import { closeRaw, lockFile } from "../../../ffi/descriptors.ts";
import { currentTime, sleepSync } from "../../base/clock.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { printMessage } from "../../base/print.ts";
import { RecordFile } from "../../system/lock/formats.ts";
import { describeHolder, type Holder, livenessOf } from "../../system/lock/holder.ts";
import { Lock, type Release } from "../../system/lock/lock.ts";
import { REQUESTS_VERSION } from "../requests/requests.ts";
import { HEARTBEAT_SECONDS } from "./writer/requests.ts";

/** A record from another machine that is this old does not count as a running workflow. */
export const TIMEOUT_SECONDS = 60;
/** A record that stays the same for this long belongs to a dead run. Watching needs no agreement between clocks. */
export const WATCH_SECONDS: number = 4 * HEARTBEAT_SECONDS;
/** Even a record this old is watched before it is replaced, because the file system may just have come out of a stall. */
const LONGEST_STALL_SECONDS = 900;
const BRIEF_POLL_SECONDS = 0.01;

export function ownerLock(path: string, jobId: string | undefined): Lock {
  return new Lock(new RecordFile(path), { jobId, protocol: REQUESTS_VERSION });
}

function isBriefHolder(holder: Holder | undefined): boolean {
  return holder?.isBrief === true && livenessOf(holder, TIMEOUT_SECONDS) !== "dead";
}

/** Repeats `look` for as long as it finds a command that holds the lock only for a moment. */
function outwaitBrief(look: () => Holder | undefined): Holder | undefined {
  let holder = look();
  for (; isBriefHolder(holder); holder = look()) sleepSync(BRIEF_POLL_SECONDS);
  return holder;
}

export function readOwner(path: string): Holder | undefined {
  return trying(`read ${path}`, () => outwaitBrief(() => new RecordFile(path).read()));
}

/** The process that is running the workflow, if any. */
export function liveOwner(path: string): Holder | undefined {
  const owner = readOwner(path);
  return livenessOf(owner, TIMEOUT_SECONDS) === "dead" ? undefined : owner;
}

function isStillRunning(path: string, owner: Holder): boolean {
  if (owner.isBrief) return isBriefHolder(owner);
  const liveness = livenessOf(owner, LONGEST_STALL_SECONDS);
  if (liveness !== "likely") return liveness === "alive";
  printMessage(`checking whether ${describeHolder(owner)} is still running`);
  for (const end = currentTime() + WATCH_SECONDS; currentTime() < end; sleepSync(0.2)) {
    const latest = readOwner(path);
    if (latest?.heartbeat !== owner.heartbeat) return latest !== undefined;
  }
  return false;
}

export function alreadyLocked(name: string, owner: Holder): Refusal {
  return new Refusal(`${name} is already locked by another process: it is being run by ${describeHolder(owner)}`);
}

/** Refuses if another run is alive. Without `insists` it leaves the record to that run, and returns undefined. */
export function becomeOwner(name: string, path: string, jobId: string | undefined, insists: boolean): Lock | undefined {
  const lock = ownerLock(path, jobId);
  const isAlive = (owner: Holder): boolean =>
    insists ? isStillRunning(path, owner) : livenessOf(owner, TIMEOUT_SECONDS) !== "dead";
  const other = trying(`write the run's state, ${path}`, () => outwaitBrief(() => lock.take(isAlive)), Refusal);
  if (!other) return lock;
  if (!insists) return undefined;
  throw alreadyLocked(name, other);
}

/** For a change to the state between runs. A run that starts meanwhile waits for it. Undefined if a run is alive. */
export function lockBriefly(path: string): Release | undefined {
  const lock = new Lock(new RecordFile(path), { isBrief: true });
  const take = (): Holder | undefined => lock.take((owner) => isStillRunning(path, owner));
  if (trying(`write the run's state, ${path}`, () => outwaitBrief(take))) return undefined;
  return () => trying(`remove ${path}`, () => lock.release());
}

/** pegasus-mpi-cluster knows nothing of the owner record. It goes by a kernel lock on the DAG, and so keeps out. */
export function lockWorkflowFile(path: string, ownerPath: string): Release {
  const fd = lockFile(path);
  if (fd !== "taken") return () => closeRaw(fd);
  const owner = readOwner(ownerPath);
  const who = owner ? ` (${describeHolder(owner)})` : "";
  throw new Refusal(`DAG file is already locked by another process: ${path}${who}`);
}
