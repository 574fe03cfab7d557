// Starts a process. The runtimes' own spawn gives sockets for pipes, and cannot close what libmpi has opened.
import { closeRaw, duplicateAbove } from "./descriptors.ts";
import { canCloseRange, markDescriptorsCloseOnExec } from "./inheritance.ts";
import { posixStarter } from "./posix-spawn.ts";
import type { SpawnRequest, Starter } from "./starter.ts";
import { startRoutine } from "./vfork.ts";

let starter: Starter | undefined;

/** Does ahead of time what would hold up the first start. */
export function prepareToSpawn(): Starter {
  return starter ??= startRoutine()?.start ?? posixStarter();
}

/** Starts a process in a group of its own, with every signal at its default, and returns its pid. */
export function spawn(request: SpawnRequest): number {
  const start = prepareToSpawn();
  if (!canCloseRange) markDescriptorsCloseOnExec();
  const count = request.fds.length;
  if (request.fds.every((fd) => fd >= count)) return start(request);
  // A source among the targets would be overwritten before its turn.
  const copies: number[] = [];
  try {
    for (const fd of request.fds) copies.push(duplicateAbove(fd, count));
    return start({ ...request, fds: copies });
  } finally {
    copies.forEach(closeRaw);
  }
}
