import { expect, test } from "bun:test";
import process from "node:process";
import { ROOT, start } from "../../support/drover.ts";
import { simulate } from "./simulate.ts";

const script = (...args) => start([process.execPath, `${ROOT}/scripts/simulate.ts`, ...args], { seconds: 580 });

test("2,000 seeds keep every promise", async () => {
  const { stdout, stderr, code } = await script("--seeds", "2000");
  expect(stdout + stderr).toMatch(/^2,000 seeds, [\d,]+ attempts, 0 failures/);
  expect(code).toBe(0);
}, 600_000);

test("400 seeds of elastic runs keep every promise", async () => {
  const { stdout, stderr, code } = await script("--elastic", "--seeds", "400");
  expect(stdout + stderr).toMatch(/^400 seeds, [\d,]+ attempts, 0 failures/);
  expect(code).toBe(0);
}, 600_000);

test("a seed in which a task with raised memory is taken over keeps every promise", async () => {
  const { stdout, stderr } = await script("--elastic", "--from", "68795", "--seeds", "1");
  expect(stdout + stderr).toMatch(/^1 seed, [\d,]+ attempts, 0 failures/);
}, 60_000);

test("a seed tells the same story every time", async () => {
  for (const seed of [7, 11]) {
    const story = [];
    simulate(seed, (line) => story.push(line));
    expect(story.join("\n")).toContain(" starts t");
    expect((await script("--seed", String(seed))).stdout).toBe(`${story.join("\n")}\n`);
  }
});
