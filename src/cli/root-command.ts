// What all commands share.
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { printError, printPieces } from "../base/print.ts";
import { requireFolderName } from "../base/working-folder.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import { isExtraRank, leavePrintingToFirstRank } from "./print-once.ts";

/** For a DAG, a list or a sweep, these do without the name of the working folder. */
const IN_ANY_FOLDER = ["run", "sweep", "check", "plan", "status", "logs", "wait", "report", "graph"];

export function createRootCommand(): Command {
  const program = new Command("drover").description(manifest.description).version(manifest.version).exitOverride();
  // Every rank reads the same words, and one complaint is enough.
  program.configureOutput({
    writeOut: (text) => isExtraRank() || printPieces([`${text.trimEnd()}\n`]),
    writeErr: (text) => detectLauncher()?.rank || printError(text),
  });
  program.hook("preAction", (_, command) => leavePrintingToFirstRank(command));
  program.hook("preAction", (_, command) => void (IN_ANY_FOLDER.includes(command.name()) || requireFolderName()));
  return program;
}
