// Run under a launcher. Joins the world, then rank 0 starts the arguments with the environment that a task gets.
import { spawnSync } from "node:child_process";
import process from "node:process";
import { sleepSync } from "../../src/base/clock.ts";
import { detectLauncher, withoutLauncherVariables } from "../../src/system/mpi/launcher.ts";
import { joinWorld } from "../../src/system/mpi/world.ts";

const world = joinWorld(detectLauncher());
if (world.rank === 0) {
  const [program, ...args] = process.argv.slice(2);
  process.exitCode = spawnSync(program, args, { env: withoutLauncherVariables(process.env), stdio: "inherit" }).status;
  world.send(1, new Uint8Array());
} else {
  while (!world.receive()) sleepSync(0.01);
}
world.finalize();
