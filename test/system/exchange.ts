// Run under a launcher. Every rank sends every other the same series of messages and checks what it gets.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import process from "node:process";
import { sleepSync } from "../../src/base/clock.ts";
import { detectLauncher } from "../../src/system/mpi/launcher.ts";
import { joinWorld } from "../../src/system/mpi/world.ts";

// Short ones follow long ones, which they could overtake.
const SIZES = [0, 1, 5_000_000, 3, 70_000, 64, ...Array.from({ length: 500 }, (_, index) => index * 37)];
const message = (from, index) => Buffer.alloc(SIZES[index], `${from}:${index};`);

const world = joinWorld(detectLauncher());
const peers = [...Array(world.size).keys()].filter((rank) => rank !== world.rank);
world.send(world.size + 5, Buffer.from("to nobody"));
for (const index of SIZES.keys()) {
  const bytes = message(world.rank, index);
  for (const peer of peers) world.send(peer, bytes);
  bytes.fill(0);
}
globalThis.Bun?.gc(true);

const received = [];
while (received.length < peers.length * SIZES.length || world.pendingSends > 0) {
  const next = world.receive();
  if (next) received.push(next);
  else sleepSync(0.0002);
}
for (const peer of peers) {
  const theirs = received.filter(({ from }) => from === peer);
  assert(SIZES.every((_, index) => message(peer, index).equals(theirs[index].bytes)));
}
assert.equal(process.env.OMPI_MCA_mpi_yield_when_idle, undefined);
world.finalize();
console.log(`rank ${world.rank} of ${world.size} got ${received.length} through ${world.description}`);
