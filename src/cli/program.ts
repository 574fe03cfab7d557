// The command definitions. Each command imports its work when it runs, so that the others cost nothing at start-up.
import type { Command } from "commander";
import { addCheckpointCommand } from "./checkpoint.ts";
import { addDoctorCommands } from "./doctor.ts";
import { addInitCommand } from "./init.ts";
import { addPlanCommand } from "./plan.ts";
import { addReportCommands } from "./report.ts";
import { createRootCommand } from "./root-command.ts";
import { addCheckCommand, addRunCommand } from "./run.ts";
import { addServeCommands } from "./serve.ts";
import { addStatusCommands } from "./status.ts";
import { addSweepCommand } from "./sweep.ts";
import { addJdlCommands } from "./jdl.ts";
import { addJobCommands } from "./jobs.ts";
import { addLiveCommands } from "./live.ts";
import { addManualCommands } from "./manual.ts";

const EXAMPLES = `
Examples:
  drover run commands.txt                       one shell command a line, on all your CPUs
  drover sweep --range i=1..100 -- ./sim {i}    one command for many values
  srun drover work.dag                          across an allocation; the same line resumes
  drover status work.dag                        how it is going, and what failed
  drover submit work.dag --nodes 4 --time 2h    writes the batch script and submits it`;

export function createProgram(): Command {
  const program = createRootCommand();
  program.commandsGroup("Workflows:");
  addRunCommand(program, false);
  addSweepCommand(program);
  addCheckCommand(program);
  addPlanCommand(program);
  addLiveCommands(program);
  addInitCommand(program);
  addServeCommands(program);
  program.commandsGroup("Looking at runs and jobs:");
  addStatusCommands(program);
  addReportCommands(program);
  program.commandsGroup("Jobs on sites:");
  addJobCommands(program);
  addJdlCommands(program);
  addCheckpointCommand(program);
  program.commandsGroup("Help:");
  addDoctorCommands(program);
  addManualCommands(program);
  return program.helpCommand(true).addHelpText("after", EXAMPLES);
}
