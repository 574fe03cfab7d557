import { CommanderError } from "commander";
import process from "node:process";
import { causeOf, DroverError, ExitCode } from "./base/errors.ts";
import { printMessage } from "./base/print.ts";
import { createProgram } from "./cli/program.ts";

try {
  await createProgram().parseAsync(process.argv.slice(2), { from: "user" });
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? ExitCode.ok : ExitCode.refused);
  printMessage(causeOf(error));
  if (process.env.DROVER_DEBUG) console.error(error);
  process.exit(error instanceof DroverError ? error.exitCode : ExitCode.failed);
}
process.exit();
