import type { Command } from "commander";

export function addInitCommand(program: Command): void {
  program.command("init")
    .summary("write a starter workflow in TypeScript, with types for your editor")
    .description(
      "Writes a workflow to start from, and beside it drover.d.ts and tsconfig.json for your editor.\n" +
        "Files that exist are kept, except that drover.d.ts is brought up to date.",
    )
    .argument("[file]", "the workflow", "flow.ts")
    .addHelpText("after", "\nExamples:\n  drover init\n  drover init study/melt.ts")
    .action(async (file: string) => (await import("./starter.ts")).writeStarter(file));
}
