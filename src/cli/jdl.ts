import type { Command } from "commander";
import { RESOURCES_OPTION } from "./jobs.ts";

export function addJdlCommands(program: Command): void {
  program.command("list-match")
    .description("list the sites that could run a JDL job, best first; runs nothing")
    .argument("<file>")
    .option("--rank", "add each site's rank")
    .option("--ignore-requirements", "drop what names sites: Requirements, Site, Tags, SubmitTo and the like")
    .option(...RESOURCES_OPTION)
    .option("--json", "print the matches and refusals as JSON")
    .addHelpText("after", "\nExamples:\n  drover list-match --rank job.jdl")
    .action(async (file, options) => (await import("./jobs/list-match.ts")).listMatchCommand(file, options));
  program.command("eval")
    .description("evaluate a ClassAd expression")
    .argument("<expression>")
    // An expression may begin with a minus sign.
    .allowUnknownOption()
    .option("--site <name>", "let `other.` and plain names read this site's attributes")
    .option(...RESOURCES_OPTION)
    .option("--json", "print the type and the value as JSON")
    .addHelpText(
      "after",
      `
Examples:
  drover eval 'Member("b", {"a", "B"})'
  drover eval --site local 'other.GlueCEInfoTotalCPUs'`,
    )
    .action(async (text, options) => (await import("./jobs/eval.ts")).evalCommand(text, options));
}
