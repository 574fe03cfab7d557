// Runs a front end on behalf of a command, and turns the outcome into an exit code.
import process from "node:process";
import { sleepSync } from "../base/clock.ts";
import { DroverError, ExitCode } from "../base/errors.ts";
import { printMessage } from "../base/print.ts";
import { PegasusDagRefusal } from "../inputs/dag/dag.ts";
import { watchForEdits } from "../inputs/edit-watch.ts";
import { NoCapableHost } from "../engine/graph/scheduler.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { RunOptions } from "../engine/run/options.ts";
import { exitCodeOf } from "../engine/run/exit-code.ts";
import { runWorkflow } from "../api/run.ts";

/** A launcher that kills the other ranks when one fails would report their signal instead of our code. */
const OTHER_RANKS_EXIT_SECONDS = 0.2;

/**
 * Once Hydra has passed on a signal, it reports 0 for every rank that it collects after their output has closed. So
 * a shell keeps ours open a little beyond our end, and wakes Hydra by closing one stream before the other.
 */
function outlastOutput(): void {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const script = "read _; sleep 0.1; exec >&-; sleep 0.1";
  spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "inherit", "inherit"] }).on("error", () => {});
}

/** Returns whether the file has been edited since it was loaded. Only the coordinator loads it. */
function watchWhenLoaded(frontEnd: FrontEnd, file: string): () => boolean {
  const load = frontEnd.load.bind(frontEnd);
  let isEdited: (() => boolean) | undefined;
  frontEnd.load = (...what) => {
    isEdited ??= watchForEdits(file);
    return load(...what);
  };
  return () => isEdited?.() ?? false;
}

/** `file` is the user's own file, if the workflow has one. */
export async function execute(frontEnd: FrontEnd, options: RunOptions, file?: string): Promise<void> {
  const isEdited = file === undefined ? undefined : watchWhenLoaded(frontEnd, file);
  try {
    const summary = await runWorkflow(frontEnd, options);
    if (summary && options.quiet < 2 && isEdited?.()) {
      printMessage(
        `${file} was edited during the run, and those edits were not run; the same command again takes them up`,
      );
    }
    const code = summary ? exitCodeOf(summary) : ExitCode.ok;
    process.exitCode = options.pegasus ? Math.min(code, ExitCode.failed) : code;
    if (code !== ExitCode.ok && (detectLauncher()?.size ?? 1) > 1) sleepSync(OTHER_RANKS_EXIT_SECONDS);
    if (summary?.stopReason?.kind === "signal" && detectLauncher()?.kind === "hydra") outlastOutput();
  } catch (error) {
    if (!(error instanceof DroverError) || !(options.pegasus || error instanceof PegasusDagRefusal)) throw error;
    const { printAbort } = await import("../views/pegasus/log.ts");
    if (error instanceof NoCapableHost) printAbort(`FATAL ERROR: No host is capable of running task ${error.taskId}`);
    printAbort(error.message);
    process.exitCode = ExitCode.failed;
  }
}
