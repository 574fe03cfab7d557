// A run's lock, FILE.owner. A second run and `drover status` both go by it.
import { closeRaw, lockFile } from "../../../ffi/descriptors.ts";
import { currentTime } from "../../base/clock.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { printMessage, sleepSync } from "../../base/print.ts";
import { RecordFile } from "../../system/lock/formats.ts";
import { describeHolder, type Holder, livenessOf } from "../../system/lock/holder.ts";
import { Lock, type Release } from "../../system/lock/lock.ts";
import { REQUESTS_VERSION } from "../requests/requests.ts";
import { HEARTBEAT_SECONDS } from "./writer/requests.ts";

/** A record from another machine that is this old does not count as a running workflow. */
const TIMEOUT_SECONDS = 60;
/** A record that stays the same for this long belongs to a dead run. Watching needs no agreement between clocks. */
export const WATCH_SECONDS: number = 4 * HEARTBEAT_SECONDS;
/** Even a record this old is watched before it is replaced, because the file system may just have come out of a stall. */
const LONGEST_STALL_SECONDS = 900;

export function ownerLock(path: string, jobId: string | undefined): Lock {
  return new Lock(new RecordFile(path), { jobId, protocol: REQUESTS_VERSION });
}

export function readOwner(path: string): Holder | undefined {
  return trying(`read ${path}`, () => new RecordFile(path).read());
}

/** The process that is running the workflow, if any. */
export function liveOwner(path: string): Holder | undefined {
  const owner = readOwner(path);
  return livenessOf(owner, TIMEOUT_SECONDS) === "dead" ? undefined : owner;
}

function isStillRunning(path: string, owner: Holder): boolean {
  const liveness = livenessOf(owner, LONGEST_STALL_SECONDS);
  if (liveness !== "likely") return liveness === "alive";
  printMessage(`checking whether ${describeHolder(owner)} is still running`);
  for (const end = currentTime() + WATCH_SECONDS; currentTime() < end; sleepSync(0.2)) {
    const latest = readOwner(path);
    if (latest?.heartbeat !== owner.heartbeat) return latest !== undefined;
  }
  return false;
}

/** Refuses if another run is alive. Without `insists` it leaves the record to that run, and returns undefined. */
export function becomeOwner(name: string, path: string, jobId: string | undefined, insists: boolean): Lock | undefined {
  const lock = ownerLock(path, jobId);
  const isAlive = (owner: Holder): boolean =>
    insists ? isStillRunning(path, owner) : livenessOf(owner, TIMEOUT_SECONDS) !== "dead";
  const other = trying(`write the run's state, ${path}`, () => lock.take(isAlive), Refusal);
  if (!other) return lock;
  if (!insists) return undefined;
  throw new Refusal(`${name} is already locked by another process: it is being run by ${describeHolder(other)}`);
}

/** pegasus-mpi-cluster knows nothing of the owner record. It goes by a kernel lock on the DAG, and so keeps out. */
export function lockWorkflowFile(path: string, ownerPath: string): Release {
  const fd = lockFile(path);
  if (fd !== "taken") return () => closeRaw(fd);
  const owner = readOwner(ownerPath);
  const who = owner ? ` (${describeHolder(owner)})` : "";
  throw new Refusal(`DAG file is already locked by another process: ${path}${who}`);
}
