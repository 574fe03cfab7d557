// The command definitions. Each command imports its work when it runs, so that the others cost nothing at start-up.
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { addDoctorCommands } from "./doctor.ts";
import { addJdlCommands } from "./jdl.ts";
import { addJobCommands } from "./jobs.ts";

export function createProgram(): Command {
  const program = new Command("drover").description(manifest.description).exitOverride();
  addJobCommands(program);
  addJdlCommands(program);
  addDoctorCommands(program);
  return program;
}
