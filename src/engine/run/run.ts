// Runs a workflow in this process, as one of the ranks that a launcher started, or as part of an elastic run.
import process from "node:process";
import type { MpiWorld } from "../../../ffi/mpi.ts";
import { dieAfter } from "../../../ffi/process.ts";
import { currentTime, sleepSync } from "../../base/clock.ts";
import type { Summary } from "../coordinator/events.ts";
import { probeRank } from "../../system/host/capacity.ts";
import { detectLauncher, type Launcher, withoutLauncherVariables } from "../../system/mpi/launcher.ts";
import { Reactor } from "../../system/reactor.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";
import type { RunParts } from "./parts.ts";
import { type Rank, STARTUP_PATIENCE } from "./rank.ts";
import { StopSignals } from "./signals.ts";

const FAREWELL_SECONDS = 2;
/** Longer than a host script's daemons may take to go. */
const FINALIZE_SECONDS = 60;

async function join(launcher: Launcher, { mpiLib, rankTimeout }: RunOptions): Promise<MpiWorld> {
  const { joinWorld } = await import("../../system/mpi/world.ts");
  // MPI_Init waits for every rank, and would wait for ever for one that has died.
  dieAfter(Math.ceil(rankTimeout * STARTUP_PATIENCE));
  try {
    return joinWorld(launcher, mpiLib);
  } finally {
    dieAfter(0);
  }
}

function leave(world: MpiWorld, isWhole: boolean): void {
  for (const end = currentTime() + FAREWELL_SECONDS; world.pendingSends > 0 && currentTime() < end;) {
    if (!world.receive()) sleepSync(0.0002);
  }
  // MPI_Finalize waits for every rank, and would wait for ever for one that dies just now.
  if (!isWhole) return;
  dieAfter(FINALIZE_SECONDS);
  world.finalize();
  dieAfter(0);
}

/**
 * Gives the summary on rank 0, and undefined on the others. Throws if the run cannot start.
 * `options.pegasus` is set if the workflow turns out to come from Pegasus.
 */
export async function runRank(frontEnd: FrontEnd, options: RunOptions, parts: RunParts): Promise<Summary | undefined> {
  const launcher = detectLauncher();
  const variables = launcher ? withoutLauncherVariables(process.env) : { ...process.env } as Record<string, string>;
  // Without a launcher a narrow CPU mask is the user's own choice.
  const facts = probeRank({ keepAffinity: !launcher || (options.keepAffinity === true && !options.setAffinity) });
  const joined = launcher && launcher.size !== 1 && !options.elastic ? await join(launcher, options) : undefined;
  const reactor = new Reactor();
  const signals = new StopSignals(() => reactor.wake());
  const world = joined?.size === 1 ? undefined : joined;
  const rank: Rank = { frontEnd, options, parts, facts, variables, reactor, signals, world, isWorldWhole: true };
  try {
    if (options.elastic) return await (await import("../elastic/take-part.ts")).takePart(rank);
    if (!world || world.rank === 0) return await (await import("./lead.ts")).lead(rank);
    rank.isWorldWhole = false;
    return void await (await import("./follow.ts")).follow(rank);
  } finally {
    if (joined) leave(joined, rank.isWorldWhole);
    else signals.restore();
  }
}
