import type { Command } from "commander";
import { Refusal } from "../base/errors.ts";

export function addInitCommand(program: Command): void {
  const command: Command = program.command("init")
    .summary("write a starter workflow in TypeScript, or the module for Python")
    .description(
      "Writes a workflow to start from, and beside it drover.d.ts and tsconfig.json for your editor.\n" +
        "Files that exist are kept, except that drover.d.ts is brought up to date.",
    )
    .argument("[file]", "the workflow", "flow.ts")
    .option("--python", "write drover.py in this folder instead, or bring it up to date")
    .addHelpText("after", "\nExamples:\n  drover init\n  drover init study/melt.ts\n  drover init --python")
    .action(async (file: string, { python }: { python?: boolean }) => {
      if (!python) return (await import("./starter.ts")).writeStarter(file);
      if (command.args.length > 0) throw new Refusal("--python takes no file; it writes drover.py in this folder");
      (await import("./python-module.ts")).writePythonModule();
    });
}
