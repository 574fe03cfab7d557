// A WASI module inside a job on a site, where there is no worker to run it.
import process from "node:process";
import { DroverError } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import { describeStatus } from "../../base/status.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import { Reactor } from "../../system/reactor.ts";
import { TaskEnvironment } from "../../runners/process/task-environment.ts";
import { CHUNK_BYTES, type Welcome } from "../../engine/protocol/messages.ts";
import { wasiRunner } from "../../runners/wasi/runner.ts";
import type { Completion, Stream } from "../../engine/worker/runner.ts";
import type { Step } from "./unit.ts";

const LONE_RANK = { rank: 0, hostRank: 0, settings: { setsThreadCount: false } } as Welcome;

function print(fd: number, stream: Stream | undefined): void {
  for (let at = 0; stream && at < stream.size; at += CHUNK_BYTES) {
    writeAll(fd, stream.read(at, Math.min(CHUNK_BYTES, stream.size - at)));
  }
}

/** In the current folder, all of which it may read. Rejects if it fails. */
export async function runModule({ id, env }: Step, argv: string[], cpus: number): Promise<void> {
  const reactor = new Reactor();
  const environment = new TaskEnvironment({ ...process.env } as Record<string, string>, LONE_RANK, () => ({}));
  const runner = wasiRunner({ reactor, environment } as RunnerContext);
  const assignment = { task: 0, slot: 0, after: -1, id, argv, cpus, memory: 0, extras: { env, inputs: ["."] } };
  let completion: Completion | undefined;
  runner.start(assignment, (given) => completion = given);
  while (!completion) await reactor.wait(Infinity);
  await runner.close?.();
  print(1, completion.stdout);
  print(2, completion.stderr);
  if (completion.status !== 0) throw new DroverError(completion.reason ?? describeStatus(completion.status));
}
