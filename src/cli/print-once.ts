// A launcher starts the same line on every rank. A command that only prints should still print once.
import type { Command } from "commander";
import process from "node:process";
import { ExitCode } from "../base/errors.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import { readSystemFile } from "../system/system.ts";

const PRINTING_COMMANDS = "check plan status logs report graph list-match eval sites man completion".split(" ");

/** Empty if it cannot be read, as when the parent is Slurm's daemon. */
function parentEnvironment(): Record<string, string> {
  const entries = readSystemFile(`/proc/${process.ppid}/environ`)?.split("\0") ?? [];
  return Object.fromEntries(entries.map((entry) => entry.split("=", 2)));
}

/**
 * True if a launcher started this process as a rank other than 0. A script that is such a rank hands its variables
 * down to the commands that it calls, but each script needs its own answer.
 */
export function isExtraRank(): boolean {
  const own = detectLauncher();
  if (!own?.rank) return false;
  const parents = detectLauncher(parentEnvironment());
  return parents?.kind !== own.kind || parents.rank !== own.rank;
}

export function leavePrintingToFirstRank(command: Command): void {
  const { dryRun, emitDag, mode } = command.opts();
  const onlyPrints = PRINTING_COMMANDS.includes(command.name()) || dryRun || emitDag || mode === "plan";
  if (onlyPrints && isExtraRank()) process.exit(ExitCode.ok);
}
