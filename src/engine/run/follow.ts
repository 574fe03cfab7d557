// The life of a rank other than 0.
import { currentTime } from "../../base/clock.ts";
import { DroverError } from "../../base/errors.ts";
import { SuspensionDetector } from "../../base/suspension.ts";
import { formatDuration } from "../../base/units.ts";
import type { ToWorker, Welcome, WorkerLink } from "../protocol/messages.ts";
import { coordinatorLink, workerLink } from "../transport/mpi-links.ts";
import { splitByOrigin } from "../transport/ports.ts";
import { Relay } from "../worker/relay.ts";
import type { Runner } from "../worker/runner.ts";
import type { Worker } from "../worker/worker.ts";
import { LONGEST_SLEEP_SECONDS, Pacer } from "./pacer.ts";
import { becomeWorker, type Rank, STARTUP_PATIENCE } from "./rank.ts";

function coordinatorGone(rank: Rank, seconds: number, silentRank = 0): DroverError {
  rank.isWorldWhole = false;
  const silence = formatDuration(seconds);
  return new DroverError(
    `rank ${rank.world!.rank}: rank ${silentRank} has been silent for ${silence}; run the same command again`,
  );
}

async function firstMessage(rank: Rank, link: WorkerLink, pacer: Pacer): Promise<ToWorker> {
  const limit = rank.options.rankTimeout * STARTUP_PATIENCE;
  const start = currentTime();
  const suspensions = new SuspensionDetector(start);
  for (let now = start, end = start + limit; now < (end += suspensions.secondsMissed(now)); now = currentTime()) {
    const message = link.receive();
    if (message) return message;
    await rank.reactor.wait(pacer.pollAt(now, now === start));
  }
  throw coordinatorGone(rank, limit);
}

function takeRole(rank: Rank, welcome: Welcome): [Worker | Relay, Required<Runner>] {
  if (!welcome.ranks) return becomeWorker(rank, welcome, workerLink(rank.world!, welcome.relay), true);
  const [up, down] = splitByOrigin(rank.world!, 0);
  let runner!: Required<Runner>;
  const relay = new Relay({
    welcome,
    link: workerLink(up),
    ranksLink: coordinatorLink(down, { bytesSent: 0, bytesReceived: 0 }),
    clock: currentTime,
    createWorker: (own, link) => ([, runner] = becomeWorker(rank, own, link, false))[0],
  });
  return [relay, runner];
}

/** Rank 0 gives the run's exit code, so this returns quietly whatever became of the tasks. */
export async function follow(rank: Rank): Promise<void> {
  const { reactor, signals, options } = rank;
  const link = workerLink(rank.world!);
  const pacer = new Pacer(rank.world, options.sleepOnRecv);
  link.send({ kind: "hello", facts: rank.facts });
  const welcome = await firstMessage(rank, link, pacer);
  if (welcome.kind !== "welcome") return void (rank.isWorldWhole = welcome.kind === "bye" && welcome.isWorldWhole);
  const [worker, runners] = takeRole(rank, welcome);
  for (;;) {
    const signal = signals.take();
    if (signal !== undefined) worker.signalled(signal);
    const wasActive = worker.step();
    if (worker.end || signals.isImpatient) break;
    // A task's end wakes a full worker anyway, and it looks for messages then.
    const pollAt = pacer.pollAt(currentTime(), wasActive, worker.isFull ? LONGEST_SLEEP_SECONDS : 0);
    const turn = reactor.wait(Math.min(pollAt, worker.nextStepAt));
    if (turn) await turn;
  }
  await runners.close();
  if (worker.end === "coordinator-silent") throw coordinatorGone(rank, options.rankTimeout, welcome.relay);
  rank.isWorldWhole = worker.end === "bye";
}
