// Everything that can be said about a run. Times are in seconds and memory in megabytes.
import { Signal } from "../../base/status.ts";
import type { DefaultRequest } from "../graph/graph.ts";
import type { Amounts } from "../graph/task.ts";
import type { WorkerSettings } from "../protocol/messages.ts";

export interface RunOptions {
  slots?: number | "auto";
  hostCpus?: number;
  hostMemory?: number;
  hostGpus?: string;
  taskCpus?: number;
  taskMemory?: number;
  taskGpus?: number;
  /** What every task takes of the counted limits, and their sizes. */
  uses?: Amounts;
  limit?: Amounts;
  taskLauncher?: string;
  mpiLib?: string;
  keepAffinity?: boolean;
  setAffinity?: boolean;
  strictLimits?: boolean;
  sleepOnRecv: boolean;
  elastic?: boolean;
  interface?: string;
  idleTimeout?: number;

  tries: number;
  retryDelay?: number;
  maxFailures: number;
  quarantine: boolean;
  timeout: number;
  /** In minutes, as in pegasus-mpi-cluster. */
  maxWallTime?: number;
  stopSignal: number;
  grace: number;
  rankTimeout: number;
  hostScript?: string;
  hostScriptTimeout: number;

  name?: string;
  rescue?: string;
  skipRescue?: boolean;
  rerunChanged?: boolean;
  checksum?: boolean;
  /** How long to wait for a declared file to appear. */
  latencyWait: number;
  /** Patterns for a `TaskMatcher`. */
  rerun?: readonly string[];
  only?: readonly string[];
  nolock?: boolean;
  /** The run waits for further tasks until a request closes it. */
  keepOpen?: boolean;
  /** The descriptors or named pipes of a stream of requests; see docs/protocol.md. */
  client?: string;

  stdout: string;
  stderr: string;
  perTaskStdio?: boolean;
  keepOrder?: boolean;
  maxfds?: number;
  summary?: string;
  progress: boolean;
  /** How often -v and -q were given. */
  verbose: number;
  quiet: number;

  pegasus?: boolean;
  jobstateLog?: boolean;
  monitordHack?: boolean;
  resourceLog?: boolean;
}

export const DEFAULT_OPTIONS: RunOptions = {
  sleepOnRecv: true,
  tries: 1,
  maxFailures: 0,
  quarantine: true,
  timeout: 0,
  stopSignal: Signal.terminate,
  grace: 10,
  latencyWait: 5,
  rankTimeout: 30,
  hostScriptTimeout: 60,
  stdout: "stdout",
  stderr: "stderr",
  progress: true,
  verbose: 0,
  quiet: 0,
};

export function defaultRequest(
  options: Pick<RunOptions, "taskCpus" | "taskMemory" | "taskGpus" | "uses" | "retryDelay">,
): DefaultRequest {
  const { taskCpus: cpus, taskMemory: memory, taskGpus: gpus, uses, retryDelay } = options;
  return { cpus, memory, gpus, uses, retryDelay };
}

export function workerSettings(options: RunOptions): WorkerSettings {
  return {
    timeout: options.timeout,
    stopSignal: options.stopSignal,
    grace: options.grace,
    silenceLimit: options.rankTimeout,
    strictLimits: options.strictLimits ?? false,
    bindsCpus: options.setAffinity ?? false,
    setsThreadCount: !options.pegasus,
    hostScript: options.hostScript || undefined,
    hostScriptTimeout: options.hostScriptTimeout,
    taskLauncher: options.taskLauncher,
    checksum: options.checksum,
    latencyWait: options.latencyWait,
  };
}
