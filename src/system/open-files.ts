// How many tasks one process can run at a time before it has no descriptors left.

/** Both ends of stdout, stderr and one forwarding pipe, a lifeline, and a watch for the exit. */
const DESCRIPTORS_PER_SLOT = 9;
/** For the runtime, MPI and the run's own files. */
const OWN_DESCRIPTORS = 48;

/** Forwarding targets may take a quarter of the limit. */
export function slotsWithin(openFileLimit = Infinity): number {
  return Math.max(1, Math.floor((openFileLimit * 3 / 4 - OWN_DESCRIPTORS) / DESCRIPTORS_PER_SLOT));
}
