// The command definitions. Each command imports its work when it runs, so that the others cost nothing at start-up.
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { addCheckpointCommand } from "./checkpoint.ts";
import { addDoctorCommands } from "./doctor.ts";
import { addInitCommand } from "./init.ts";
import { addReportCommands } from "./report.ts";
import { addCheckCommand, addRunCommand } from "./run.ts";
import { addStatusCommands } from "./status.ts";
import { addSweepCommand } from "./sweep.ts";
import { addJdlCommands } from "./jdl.ts";
import { addJobCommands } from "./jobs.ts";

export function createProgram(isDagOnly = false): Command {
  const program = new Command("drover").description(manifest.description).version(manifest.version).exitOverride();
  program.commandsGroup("Workflows:");
  addRunCommand(program, isDagOnly);
  addSweepCommand(program);
  addCheckCommand(program);
  addInitCommand(program);
  program.commandsGroup("Looking at runs and jobs:");
  addStatusCommands(program);
  addReportCommands(program);
  program.commandsGroup("Jobs on sites:");
  addJobCommands(program);
  addJdlCommands(program);
  addCheckpointCommand(program);
  program.commandsGroup("Help:");
  addDoctorCommands(program);
  return program;
}
