// A run keeps its state beside the name that it was given, so a symbolic link to a workflow can have runs of its own.
import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { liveOwner } from "../engine/state/owner.ts";
import { statePaths } from "../engine/state/paths.ts";

/** A command that looks again and again stays with the run that it has found, also once that has ended. */
const followed = new Map<string, string>();

/** The names that a link leads to, nearest first, and none for any other file. */
function namesBehind(name: string): string[] {
  // A link that leads nowhere, or in a circle, does not exist.
  if (!existsSync(name) || !lstatSync(name).isSymbolicLink()) return [];
  const target = readlinkSync(name);
  const next = isAbsolute(target) ? target : relative(".", join(realpathSync(dirname(name)), target));
  return [next, ...namesBehind(next)];
}

function hasState(name: string): boolean {
  const { journal, rescue, owner } = statePaths(name);
  return [journal, rescue, owner].some(existsSync);
}

/** The name under which the file that a link leads to has been run, if it has. */
export function runBehind(name: string): string | undefined {
  return namesBehind(name).find(hasState);
}

/** A link with no state of its own stands for a live run of its file, since it could not be run beside that. */
export function followLink(name: string): string {
  if (!followed.has(name) && !hasState(name)) {
    const live = namesBehind(name).find((other) => liveOwner(statePaths(other).owner));
    if (live !== undefined) followed.set(name, live);
  }
  return followed.get(name) ?? name;
}
