// Starts drover again, apart from this process and its terminal.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { withUserLimits } from "../../../ffi/limits.ts";
import { runtime } from "../../../ffi/runtime.ts";
import { withoutLauncherVariables } from "../../system/mpi/launcher.ts";
import { droverHome } from "../home.ts";
import { withoutOuterJob } from "./create.ts";
import { causeOf } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";

/** Run from source, the program may be a user's script that imports the library, and that must not run again. */
export function ownCommand(): string[] | undefined {
  const self = runtime.selfCommand();
  if (self.length === 1) return self;
  const main = fileURLToPath(new URL("../../main.ts", import.meta.url));
  return existsSync(main) ? [...self.slice(0, -1), main] : undefined;
}

/** Whoever waits for a job tries again at every look. */
let hasWarned = false;

export function startInBackground(...words: string[]): void {
  const [program, ...args] = ownCommand() ?? [];
  if (!program) return;
  // A driver is a run, and would take itself for a rank of the launcher that started its submitter.
  const env = { ...withoutOuterJob(withoutLauncherVariables(process.env)), DROVER_HOME: droverHome() };
  const child = withUserLimits(() =>
    spawn(program, [...args, ...words], { cwd: "/", env, detached: true, stdio: "ignore" })
  );
  child.on("error", (error) => {
    if (!hasWarned) printWarning(`cannot start \`drover ${words[0]}\` in the background: ${causeOf(error)}`);
    hasWarned = true;
  }).unref();
}
