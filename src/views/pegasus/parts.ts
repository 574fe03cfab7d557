// Everything that imitates pegasus-mpi-cluster's files and messages, as listeners and outputs for a run.
import { dirname, join } from "node:path";
import { printError } from "../../base/print.ts";
import type { Listener } from "../../engine/coordinator/events.ts";
import type { Display } from "../display/display.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import type { MergedOutputs, Outputs } from "../../engine/state/outputs.ts";
import type { WriteQueue } from "../../engine/state/writer/queue.ts";
import { versionBanner } from "./banner.ts";
import { dagmanLog, jobstateLog } from "./job-events.ts";
import { mergeLeftovers } from "./leftovers.ts";
import { type LogOptions, PegasusLog } from "./log.ts";
import { summaryRecord, taskRecord } from "./records.ts";
import { ResourceLog } from "./resource-log.ts";

export interface PegasusOptions extends LogOptions {
  /** The DAG's path. */
  readonly name: string;
  /** Whether the profile is on. The files below can be asked for without it. */
  readonly pegasus?: boolean;
  readonly jobstateLog?: boolean;
  readonly monitordHack?: boolean;
  readonly resourceLog?: boolean;
  /** Undefined for a pair of files for each attempt. */
  readonly merged: MergedOutputs | undefined;
  readonly writes: WriteQueue;
}

export interface PegasusParts {
  readonly listeners: Listener[];
  readonly recordOf: Outputs["recordOf"];
  /** Takes the place of drover's own messages. */
  readonly log: Display | undefined;
  begin(): void;
}

export function pegasusParts(options: PegasusOptions): PegasusParts {
  const { name, merged, writes, workflow: { graph } } = options;
  const listeners: Listener[] = [];
  if (options.jobstateLog) listeners.push(jobstateLog(join(dirname(name), "jobstate.log"), graph, writes));
  if (options.monitordHack) listeners.push(dagmanLog(name, graph, writes));
  if (options.resourceLog ?? options.pegasus) listeners.push(new ResourceLog(`${name}.resource`, writes));
  if (options.pegasus) {
    printError(`${versionBanner()}\n`);
    listeners.push(summaryRecord(() => merged?.stdout.path === "stdout" && merged.stdout.isMidLine ? "\n" : ""));
  }
  const log = options.pegasus ? new PegasusLog(options) : undefined;
  return {
    listeners,
    recordOf: options.pegasus ? taskRecord : undefined,
    log,
    begin: () => merged && mergeLeftovers(name, detectLauncher()?.size ?? 1, merged),
  };
}
