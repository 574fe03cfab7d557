// How many tasks one process can run at a time before it has no descriptors left.

/** For the runtime, MPI and the run's own files. */
const OWN_DESCRIPTORS = 48;

/** Forwarding targets may take a quarter of the limit. */
export function descriptorsForTasks(openFileLimit: number): number {
  return openFileLimit * 3 / 4 - OWN_DESCRIPTORS;
}

/** Both ends of stdout, stderr, the lifeline and each forwarding pipe, and a watch for the exit. */
export function descriptorsOfTask(forwardingPipes: number): number {
  return 2 * (3 + forwardingPipes) + 1;
}

export function slotsWithin(openFileLimit = Infinity): number {
  return Math.max(1, Math.floor(descriptorsForTasks(openFileLimit) / descriptorsOfTask(1)));
}
