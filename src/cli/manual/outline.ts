// The command definitions as plain data, from which the man page and the completions are written.
import type { Command, Option } from "commander";

export interface CommandOutline {
  /** The words after `drover`; none for the program itself. */
  readonly path: string[];
  readonly usage: string;
  readonly summary: string;
  readonly description: string;
  readonly options: Option[];
  readonly subcommands: CommandOutline[];
  /** What `--help` prints after the options. */
  readonly examples: string;
}

function examplesOf(command: Command): string {
  let text = "";
  // commander keeps added help text only as a listener.
  (command as unknown as NodeJS.EventEmitter).emit("afterHelp", { command, write: (part: string) => text += part });
  return text.trim();
}

export function outlineOf(command: Command, path: string[] = []): CommandOutline {
  const help = command.createHelp();
  const subcommands = help.visibleCommands(command).filter((subcommand) => subcommand.name() !== "help");
  return {
    path,
    usage: command.usage(),
    summary: help.subcommandDescription(command),
    description: command.description(),
    options: help.visibleOptions(command),
    subcommands: subcommands.map((subcommand) => outlineOf(subcommand, [...path, subcommand.name()])),
    examples: examplesOf(command),
  };
}

/** The outline and all below it, parents first. */
export function flatten(outline: CommandOutline): CommandOutline[] {
  return [outline, ...outline.subcommands.flatMap(flatten)];
}
