// What one scheduling pass was told, and how it writes down its decisions.
import { outbox } from "./mailbox";
import { enter, flags, RESTARTABLE, RUNNING, runtime } from "./tasks";

export let now: f64 = 0;
let secondsLeft: f64 = Infinity;

export function beginPass(time: f64, left: f64): void {
  now = time;
  secondsLeft = left;
  outbox.length = 0;
}

export function cannotFinishInTime(task: i32): bool {
  return runtime[task] > secondsLeft && (flags[task] & RESTARTABLE) == 0;
}

/** When the task would end if it started now; 0 if that is unknown, or if it loses nothing by being cut short. */
export function expectedEndOf(task: i32): f64 {
  return runtime[task] == 0 || (flags[task] & RESTARTABLE) != 0 ? 0 : now + runtime[task];
}

export function decide(task: i32, slot: i32, devices: u32): void {
  enter(task, RUNNING);
  outbox.push(task);
  outbox.push(slot);
  outbox.push(<i32> devices);
}

export function decisionCount(): i32 {
  return outbox.length / 3;
}
