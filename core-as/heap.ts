// Pairing heaps linked through the task columns: no allocation, and two heaps merge in constant time.
import { NONE } from "./column";
import { heapChild, heapSibling, outranks } from "./tasks";

export function singleton(task: i32): i32 {
  heapChild[task] = NONE;
  return task;
}

export function meld(first: i32, second: i32): i32 {
  if (first == NONE) return second;
  if (second == NONE) return first;
  const firstWins = outranks(first, second);
  const winner = firstWins ? first : second;
  const loser = firstWins ? second : first;
  heapSibling[loser] = heapChild[winner];
  heapChild[winner] = loser;
  return winner;
}

export function withoutRoot(root: i32): i32 {
  let pairs = NONE;
  for (let first = heapChild[root]; first != NONE;) {
    const second = heapSibling[first];
    const next = second == NONE ? NONE : heapSibling[second];
    const pair = meld(first, second);
    heapSibling[pair] = pairs;
    pairs = pair;
    first = next;
  }
  let merged = NONE;
  while (pairs != NONE) {
    const next = heapSibling[pairs];
    merged = meld(merged, pairs);
    pairs = next;
  }
  return merged;
}
