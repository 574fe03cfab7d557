// What a rank and the thread that runs a module say to each other.
import type { StreamFiles } from "../../engine/graph/task.ts";

export const WASI_RUNNER = "wasi";
export const WASI_NAMESPACE = "wasi_snapshot_preview1";

/** For a module's own file, and again for all the files that it reads and writes. */
export const LARGEST_MEGABYTES = 256;

export function isModule(program: string): boolean {
  return program.endsWith(".wasm");
}

export interface Order extends StreamFiles {
  readonly argv: string[];
  readonly env: Record<string, string>;
  /** Both are absolute. */
  readonly modulePath: string;
  readonly cwd: string;
  readonly inputs: readonly string[];
  /** The variables that name forwarding pipes, and the files to forward. */
  readonly pipes: readonly string[];
  readonly sources: readonly string[];
}

export const Control = { isStopped: 0, unreadBytes: 1 } as const;

/** What goes with an order and is not copied. */
export interface Shared {
  readonly module: WebAssembly.Module;
  readonly control: Int32Array;
}

/** The streams are numbered from 0: stdout, stderr, the pipes, then the sources. */
export type ModuleOutput = [stream: number, bytes: Uint8Array];

export interface Ending {
  /** Absent if it was stopped. */
  exitCode?: number;
  reason?: string;
  cpuSeconds?: number;
  peakMemory?: number;
}
