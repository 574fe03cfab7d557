// Run as two ranks. Prints the CPU seconds that it takes rank 0 to send or receive a small message through MPI.
import { threadSeconds } from "../../ffi/thread-time.ts";
import { sleepSync } from "../../src/base/clock.ts";
import { detectLauncher } from "../../src/system/mpi/launcher.ts";
import { joinWorld } from "../../src/system/mpi/world.ts";
import { median } from "./measure.ts";

const BURSTS = 500;
const BURST = 32;
const MESSAGE = new Uint8Array(512);

const world = joinWorld(detectLauncher()!);

/** Sends a burst and takes the other rank's. Waiting is left out of the time. */
function exchange(): number {
  let [seconds, start] = [0, threadSeconds()];
  for (let sent = 0; sent < BURST; sent++) world.send(1 - world.rank, MESSAGE);
  for (let received = 0; received < BURST;) {
    seconds += threadSeconds() - start;
    sleepSync(0.001);
    start = threadSeconds();
    while (received < BURST && world.receive()) received++;
  }
  return (seconds + threadSeconds() - start) / (2 * BURST);
}

const costs = Array.from({ length: BURSTS }, exchange);
if (world.rank === 0) console.log(median(costs));
world.finalize();
