// The work of `serve` and `join`. A script runs once, so `serve` itself starts the ranks of an allocation.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { ownExecutable } from "../../ffi/layout.ts";
import { ExitCode, Refusal, trying } from "../base/errors.ts";
import { shellJoin } from "../base/shell.ts";
import type { RunOptions } from "../engine/run/options.ts";
import { ScriptFrontEnd } from "../inputs/script/front-end.ts";
import { currentBatchSystem } from "../system/batch/allocation.ts";
import type { LaunchLine } from "../system/batch/manager.ts";
import { combineRanks, probeRank } from "../system/host/capacity.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import { temporaryFolder } from "../system/temporary-folder.ts";
import { execute } from "./execute.ts";

const PARENT_CHECK_MS = 500;

export interface ServeOptions extends RunOptions {
  readonly launcher?: string;
  /** This is one of the ranks that another `serve` has started. */
  readonly launched?: boolean;
  /** That one has made up the name. */
  readonly temporary?: boolean;
}

/** A failure that the script has been told of must be final, which a quarantine would undo. */
export async function runScript(given: RunOptions, isKept: boolean): Promise<void> {
  if (given.only?.length) throw new Refusal("--only cannot go with a Python script, which waits for all of its calls");
  const options = { ...given, quarantine: false };
  const frontEnd = new ScriptFrontEnd(options.name!, isKept, options);
  await execute(frontEnd, options).finally(() => frontEnd.close());
}

/** Undefined if this process is to run alone, or is a rank already. */
function launchLine({ launcher }: ServeOptions): LaunchLine | undefined {
  if (launcher !== undefined) return launcher.trim() ? { prepare: "", command: launcher } : undefined;
  const system = currentBatchSystem(), hosts = system?.hostCount(process.env) ?? 0;
  // A script that is itself a task has been given only a part of the job.
  if (hosts < 2 || detectLauncher() || process.env.PMC_TASK !== undefined) return undefined;
  const request = { name: "", hosts, wholeHosts: true, gpusPerHost: 0 };
  return system!.manager({ type: system!.name }).launch(request, "per-host");
}

async function launch({ prepare, command }: LaunchLine, flags: readonly string[]): Promise<void> {
  const words = [ownExecutable() ?? "drover", ...process.argv.slice(2), "--launched", ...flags];
  const ranks = spawn("/bin/sh", ["-c", `${prepare}\nexec ${command} ${shellJoin(words)}`], {
    stdio: ["ignore", "inherit", "inherit"],
  });
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const) process.on(signal, () => ranks.kill("SIGTERM"));
  const [code] = await once(ranks, "exit");
  process.exitCode = code ?? ExitCode.failed;
}

/** The end of the stream stops a run, but a process that only works for another script has not opened it. */
function endWithScript(): void {
  const script = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid === script) return;
    clearInterval(timer);
    process.kill(process.pid, "SIGTERM");
  }, PARENT_CHECK_MS).unref();
}

/** As with ProcessPoolExecutor, more workers than CPUs all run at once. */
function cpusFor({ slots, hostCpus }: RunOptions): number | undefined {
  if (hostCpus || typeof slots !== "number" || detectLauncher()) return hostCpus;
  return slots > combineRanks([probeRank({ keepAffinity: true })], {}).cpus ? slots : undefined;
}

function serveHere(options: ServeOptions, name: string, isKept: boolean): Promise<void> {
  const hasScript = !options.launched || !detectLauncher()?.rank;
  if (options.launched && hasScript && !existsSync(options.client!.split(",")[0]!)) {
    throw new Refusal(
      `the script has ended, or is not on ${hostname()}, the first host of the allocation; ` +
        "start it from a batch script, or put the launcher before it",
    );
  }
  const quiet = options.verbose > 0 ? options.quiet : options.quiet + (isKept ? 1 : 2);
  const client = hasScript ? options.client : undefined;
  return runScript({ ...options, name, quiet, client, hostCpus: cpusFor(options), progress: false }, isKept);
}

export async function serveScript(options: ServeOptions): Promise<void> {
  if (options.client === undefined) throw new Refusal("serve is for the Python module, which gives it --client");
  if (options.launched) return await serveHere(options, options.name!, !options.temporary);
  const line = launchLine(options), launcher = detectLauncher();
  if (options.elastic) endWithScript();
  if (options.name !== undefined) return await (line ? launch(line, []) : serveHere(options, options.name, true));
  if (!line && launcher?.rank) return await serveHere(options, "", false);
  // Workers on other hosts read the script's setup from this folder.
  const place = line || (launcher && launcher.size !== 1) ? resolve(".") : temporaryFolder();
  const folder = trying(`make a folder in ${place}`, () => mkdtempSync(join(place, ".drover-")), Refusal);
  try {
    const name = join(folder, "run");
    await (line ? launch(line, ["--temporary", "--name", name]) : serveHere(options, name, false));
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
