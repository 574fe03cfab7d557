import { setTimeout } from "node:timers/promises";
import { currentTime } from "./clock.ts";

/** Polls until `check` holds. False if the deadline, a time from `currentTime`, came first. */
export async function until(
  check: () => boolean | Promise<boolean>,
  deadline: number,
  pollSeconds = 0.1,
): Promise<boolean> {
  while (!await check()) {
    if (currentTime() >= deadline) return false;
    await setTimeout(1000 * Math.min(pollSeconds, deadline - currentTime()));
  }
  return true;
}
