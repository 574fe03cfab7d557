// In an elastic run each host leaves at its own time, and a task is not placed where it would be cut short.
import { List } from "./column";

export const hostDeadline = new List<f64>();
/** When the task that is being placed would end; 0 if that does not matter. */
let neededUntil: f64 = 0;
/** A host had room and too little time. A shorter task may fit there although nothing about the host changes. */
export let wasTimeShort = false;

export function needTimeUntil(time: f64): void {
  neededUntil = time;
}

export function hasTime(host: i32): bool {
  if (neededUntil <= hostDeadline[host]) return true;
  wasTimeShort = true;
  return false;
}

export function forgetShortTime(): void {
  wasTimeShort = false;
}
