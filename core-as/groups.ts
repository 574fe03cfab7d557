// Tasks of one group pass node-local files, so they share a host and are rerun together.
import { Column, NONE } from "./column";
import { group } from "./tasks";

/** Hosts and tasks are stored plus one, so that zero means none. */
const hostOf = new Column<i32>();
const newestMember = new Column<i32>();
const olderMember = new Column<i32>();

export function joinGroup(task: i32, number: i32): void {
  hostOf.reserve(number + 1);
  newestMember.reserve(number + 1);
  olderMember.reserve(task + 1);
  group[task] = number;
  olderMember[task] = newestMember[number];
  newestMember[number] = task + 1;
}

export function firstMember(number: i32): i32 {
  return newestMember[number] - 1;
}

export function nextMember(task: i32): i32 {
  return olderMember[task] - 1;
}

/** The host that the task's group has settled on, or NONE. */
export function groupHost(task: i32): i32 {
  return group[task] == 0 ? NONE : hostOf[group[task]] - 1;
}

export function settleGroup(task: i32, host: i32): void {
  if (group[task] != 0) hostOf[group[task]] = host + 1;
}
