// The names of a task's states. The scheduler, the inputs and the views each use those of them that they can tell
// apart. The library's released spellings are made from these where a user's program reads them.

export type TaskState =
  /** It has not started. Where "ready" is told apart, a parent is not done yet. */
  | "waiting"
  /** Its parents are done, and it waits for a slot. */
  | "ready"
  /** The workflow keeps it from starting. */
  | "held"
  /** It is left for the next run, because it could not finish within the time limit. */
  | "deferred"
  /** `--only` leaves it out of this run. */
  | "omitted"
  /** It has been given to a worker. */
  | "running"
  | "done"
  /** It has no try left, or was cancelled. */
  | "failed"
  /** An ancestor has failed. */
  | "blocked"
  /** It was running when its run ended. */
  | "interrupted";
