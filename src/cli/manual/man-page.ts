// drover(1), in roff.
import type { Option } from "commander";
import { type CommandOutline, flatten } from "./outline.ts";

const EXIT_CODES = {
  "0": "Success. For run: every task is done.",
  "1": "Tasks or jobs failed, or the run broke. Under the Pegasus profile, every code but 0.",
  "2": "The command line or a file was refused.",
  "75": "The run was stopped early. The same command resumes it.",
};

const VARIABLES = {
  DROVER_HOME: "Holds submitted jobs and resources.xml. The default is ~/.local/state/drover.",
  DROVER_MPI_LIB: "The MPI library to load.",
  NO_COLOR: "Turns colour off.",
};

function roff(text: string): string {
  return text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replaceAll("'", "\\(aq").replace(/^\./gm, "\\&.");
}

function entry(term: string, text: string): string[] {
  return [".TP", `\\fB${roff(term)}\\fR`, roff(text)];
}

function entries(table: Record<string, string>): string[] {
  return Object.entries(table).flatMap(([term, text]) => entry(term, text));
}

function optionEntry({ flags, description, argChoices }: Option): string[] {
  return entry(flags, argChoices ? `${description} (${argChoices.join(", ")})` : description);
}

function commandSection({ path, usage, description, options, examples }: CommandOutline): string[] {
  return [
    `.SS "drover ${roff(`${path.join(" ")} ${usage}`)}"`,
    roff(description),
    ...options.filter(({ long }) => long !== "--help").flatMap(optionEntry),
    ...examples ? [".PP", ".nf", roff(examples), ".fi"] : [],
  ];
}

export function manPage(program: CommandOutline, version: string): string {
  const lines = [
    `.TH DROVER 1 "" "drover ${version}" "User Commands"`,
    ".SH NAME",
    `drover \\- ${roff(program.description)}`,
    ".SH SYNOPSIS",
    `\\fBdrover\\fR ${roff(program.usage)}`,
    ...program.examples ? [".PP", ".nf", roff(program.examples), ".fi"] : [],
    ".SH OPTIONS",
    ...program.options.flatMap(optionEntry),
    ".SH COMMANDS",
    ...flatten(program).slice(1).flatMap(commandSection),
    '.SH "EXIT STATUS"',
    ...entries(EXIT_CODES),
    ".SH ENVIRONMENT",
    ...entries(VARIABLES),
  ];
  return `${lines.join("\n")}\n`;
}
