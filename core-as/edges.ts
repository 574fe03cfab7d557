// Each task's outgoing edges form a circular list in the order they were added. Edge 0 means none.
import { Column } from "./column";
import { outbox } from "./mailbox";
import {
  DONE,
  enter,
  ids,
  lastEdge,
  parentsHash,
  READY,
  releasedCount,
  state,
  unfinishedParents,
  WAITING,
} from "./tasks";

export const edgeChild = new Column<i32>();
const edgeLine = new Column<i32>();
const edgeLink = new Column<i32>();
let added: i32 = 0;
let removed: i32 = 0;

export function reserveEdges(count: i32): void {
  edgeChild.reserve(count + 1);
  edgeLine.reserve(count + 1);
  edgeLink.reserve(count + 1);
}

export function edgeCount(): i32 {
  return added - removed;
}

/** FNV-1a, with a last round of mixing so that sums over similar ids differ. It is part of the journal's format. */
function hashOfId(task: i32): i32 {
  let hash: u32 = 0x811c9dc5;
  for (let at = ids.offsets[task], end = ids.offsets[task + 1]; at < end; at++) {
    hash = (hash ^ ids.bytes[at]) * 16777619;
  }
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  return <i32> (hash ^ (hash >> 13));
}

export function addEdge(parent: i32, child: i32, line: i32): void {
  const edge = ++added;
  if (edge >= edgeChild.capacity) reserveEdges(edge);
  edgeChild[edge] = child;
  edgeLine[edge] = line;
  const last = lastEdge[parent];
  edgeLink[edge] = last == 0 ? edge : edgeLink[last];
  if (last != 0) edgeLink[last] = edge;
  lastEdge[parent] = edge;
  parentsHash[child] += hashOfId(parent);
  if (parent < releasedCount && state[parent] == DONE) return;
  unfinishedParents[child] += 1;
  if (child < releasedCount && state[child] == READY) enter(child, WAITING);
}

export function firstEdge(task: i32): i32 {
  const last = lastEdge[task];
  return last == 0 ? 0 : edgeLink[last];
}

export function nextEdge(task: i32, edge: i32): i32 {
  return edge == lastEdge[task] ? 0 : edgeLink[edge];
}

/** Removes the edge that follows `edge`, for a task that is not yet released. */
export function removeEdgeAfter(task: i32, edge: i32): void {
  const gone = edgeLink[edge];
  edgeLink[edge] = edgeLink[gone];
  if (lastEdge[task] == gone) lastEdge[task] = edge;
  unfinishedParents[edgeChild[gone]] -= 1;
  parentsHash[edgeChild[gone]] -= hashOfId(task);
  removed++;
}

export function listChildren(task: i32): i32 {
  outbox.length = 0;
  for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) outbox.push(edgeChild[edge]);
  return outbox.length;
}

export function listEdgeLines(task: i32): i32 {
  outbox.length = 0;
  for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) outbox.push(edgeLine[edge]);
  return outbox.length;
}

export function lineOfEdge(parent: i32, child: i32): i32 {
  for (let edge = firstEdge(parent); edge != 0; edge = nextEdge(parent, edge)) {
    if (edgeChild[edge] == child) return edgeLine[edge];
  }
  return 0;
}
