// Tests that need something installed: skipped without it on a developer's machine, failed in CI.
import { spawnSync } from "node:child_process";
import process from "node:process";
import { test } from "bun:test";

/** Not a program but the right to make namespaces, which root has outside most containers. */
export const NAMESPACES = "the right to make namespaces";
export const LOOP_DEVICES = "loop devices";

export function isAvailable(need) {
  if (need === LOOP_DEVICES) return spawnSync("/sbin/losetup", ["--find"]).status === 0;
  if (need === NAMESPACES) return spawnSync("unshare", ["-nmui", "true"]).status === 0;
  return Bun.which(need, { PATH: `${process.env.PATH}:/usr/sbin:/sbin` }) !== null;
}

/** Use it in place of `test`: `needs("dot")("draws the graph", async () => ...)`. */
export function needs(...programs) {
  const missing = programs.filter((program) => !isAvailable(program));
  if (missing.length === 0) return test;
  if (process.env.CI !== "true") return test.skip;
  const failing = (name) =>
    test(name, () => {
      throw new Error(`missing in CI: ${missing.join(", ")}`);
    });
  return Object.assign(failing, { each: () => failing });
}
