import { type Command, Option } from "commander";
import { formatOption } from "./run-options.ts";
import { addSubjectOptions } from "./status.ts";
import type { GraphFlags, ReportFlags } from "./write-report.ts";

function addReportCommand(program: Command): void {
  const command = program.command("report")
    .summary("write a run's report: a page, a trace or a table")
    .description(
      "Writes one self-contained HTML page on where a run's time went and what to request next time,\n" +
        "or a trace for Perfetto, or a CSV file with a row for each attempt.",
    )
    .argument("[file|name|job-id]")
    .option("--output <file>", "where to write it (default: stdout; from a terminal, FILE.html)")
    .addOption(
      new Option("--format <format>", "what to write (default: by the ending of --output, else html)")
        .choices(["html", "trace", "csv"]),
    )
    .addOption(new Option("--json", "write the page's figures as JSON").conflicts("format"));
  addSubjectOptions(command)
    .addHelpText(
      "after",
      `
Examples:
  drover report work.dag --output report.html
  drover report work.dag --format trace --output trace.json
  drover report commands.txt --format csv > attempts.csv`,
    )
    .action(async (file: string | undefined, flags: ReportFlags) =>
      (await import("./write-report.ts")).writeReport(file, flags)
    );
}

function addGraphCommand(program: Command): void {
  const command = program.command("graph")
    .summary("print a workflow as GraphViz DOT")
    .description("Prints a workflow as GraphViz DOT, coloured by state if it has been run.")
    .argument("[file|name|job-id]")
    .argument("[args...]", "for a TypeScript workflow, after --: draw what it builds with them")
    .option("--output <file>", "where to write it (default: stdout)")
    .option("--fold", "draw a node for each program (the default for large graphs)")
    .option("--no-fold", "draw a node for each task")
    .addOption(formatOption());
  addSubjectOptions(command)
    .addHelpText("after", "\nExample:\n  drover graph work.dag | dot -Tsvg > work.svg")
    .action(async (file: string | undefined, args: string[], flags: GraphFlags) =>
      (await import("./write-report.ts")).writeGraph(file, args, flags)
    );
}

export function addReportCommands(program: Command): void {
  addReportCommand(program);
  addGraphCommand(program);
}
