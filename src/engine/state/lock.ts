// Kernel locks, which go away with the process however it ends.
import { closeRaw, lockRecords, lockWholeFile, openRaw } from "../../../ffi/descriptors.ts";
import { cString } from "../../../ffi/runtime.ts";
import { Refusal } from "../../base/errors.ts";
import { describeOwner, readOwner } from "./owner.ts";

/**
 * Locks a workflow's file and returns how to unlock it. The file is only opened for reading, so it may be read-only.
 * The record lock keeps pegasus-mpi-cluster out too. Where locks do not work, the owner record has to do.
 */
export function lockWorkflow(path: string, ownerPath: string): () => void {
  const fd = openRaw(cString(path), false);
  if (lockWholeFile(fd) !== "taken" && lockRecords(fd, false) !== "taken") return () => closeRaw(fd);
  closeRaw(fd);
  const owner = readOwner(ownerPath);
  const who = owner ? ` (${describeOwner(owner)})` : "";
  throw new Refusal(`DAG file is already locked by another process: ${path}${who}`);
}
