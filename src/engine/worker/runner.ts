// What a worker needs from a way of running tasks: processes, functions, WASI modules or jobs on a site.
import { Buffer } from "node:buffer";
import { crc32 } from "../../../ffi/checksum.ts";
import type { RankFacts } from "../../system/host/capacity.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Assignment, Details, Outcome, Welcome } from "../protocol/messages.ts";
import type { PeekedStreams } from "../protocol/peek.ts";

/** Bytes that an attempt produced, wherever they are kept. */
export interface Stream {
  readonly size: number;
  /** Needed only for forwarded data. */
  readonly crc: number;
  /** It must hear whether it was delivered, even if it is small. */
  readonly awaitsVerdict?: boolean;
  read(offset: number, length: number): Uint8Array;
  release(wasDelivered: boolean): void;
}

export function streamOf(data: Uint8Array | string): Stream {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  return {
    size: bytes.length,
    crc: crc32(bytes),
    read: (offset, length) => bytes.subarray(offset, offset + length),
    release: () => {},
  };
}

/** One after the other. Undefined if there is none. */
export function joinStreams(streams: readonly Stream[]): Stream | undefined {
  if (streams.length < 2) return streams[0];
  const read = (offset: number, length: number): Uint8Array =>
    Buffer.concat(streams.flatMap((stream) => {
      const [start, end] = [Math.max(0, offset), Math.min(stream.size, offset + length)];
      offset -= stream.size;
      return start < end ? stream.read(start, end - start) : [];
    }));
  const size = streams.reduce((sum, stream) => sum + stream.size, 0);
  return { size, crc: 0, read, release: (wasDelivered) => streams.forEach((stream) => stream.release(wasDelivered)) };
}

export interface Completion {
  /** As from wait(2); 0 is success. */
  status: number;
  /** Only if the status does not decide it. */
  outcome?: Outcome;
  reason?: string;
  isForwardingFailure?: boolean;
  /** The attempt would fail in the same way on every host and every try, so the task is not retried. */
  isPermanent?: boolean;
  /**
   * Given inside `start`, and only while another task of the worker runs: there was no descriptor or process left.
   * This is no attempt. The worker starts the task again when one has ended.
   */
  isPostponed?: boolean;
  /** The site that ran the attempt as a job; the views show it as the host. */
  site?: string;
  cpuSeconds?: number;
  peakMemory?: number;
  stdout?: Stream;
  stderr?: Stream;
  /** The ends of the files that took those streams, if somebody was reading them. */
  redirected?: PeekedStreams;
  /** In the order in which they are to land. */
  forwards?: { target: string; stream: Stream }[];
  stamps?: Details["stamps"];
  value?: unknown;
}

export interface Execution {
  /** The time spent so far on copying files in and out, which does not count towards the timeout. */
  readonly stagingSeconds?: number;
  /** What it has written so far. */
  output?(): Pick<Completion, "stdout" | "stderr" | "redirected"> | undefined;
  /** Asks the attempt to end. After SIGKILL it must complete soon. The first call says why. */
  signal(signal: number, verdict?: Outcome): void;
}

export interface Runner {
  /** Calls `complete` exactly once, at once or later. */
  start(assignment: Assignment, complete: (completion: Completion) => void): Execution;
  /** The run is over. */
  close?(): void | Promise<void>;
}

/** What a rank knows when it becomes a worker. */
export interface WorkerSetup {
  readonly welcome: Welcome;
  readonly reactor: Reactor;
  readonly facts: RankFacts;
  /** The variables for tasks, as they were before MPI started. */
  readonly variables: Record<string, string>;
}

/** Makes the one runner that a worker hands all its tasks to. */
export type RunnerSource = (setup: WorkerSetup) => Required<Runner>;

export const HOST_SCRIPT_RUNNER = "host-script";
