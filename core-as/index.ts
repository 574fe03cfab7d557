// The scheduler's surface. It knows no clock, file or process; src/engine/graph/core.ts is its typed twin.
export { analyse, pathLengthOf, undoDependents } from "./analysis";
export { canEverRun, dispatch } from "./dispatch";
export { addEdge, edgeCount, lineOfEdge, listChildren, listEdgeLines } from "./edges";
export { joinGroup } from "./groups";
export { addPoolHost, closePool } from "./hosts";
export { addLimit } from "./limits";
export { addPath, folderOfPath, joinedPathsAddress, joinPaths } from "./paths";
export { forbidPrefetch, prefetchChild, prefetchReady, urgentChildOf } from "./prefetch";
export { hasFreeSlot, roomFor } from "./room";
export { inboxAddress, outboxAddress } from "./mailbox";
export { stopAvoidingHosts, stopAwaitingHost } from "./queues";
export {
  enqueueIfFree,
  fail,
  giveBack,
  hold,
  include,
  noteQueued,
  omit,
  release,
  reset,
  retry,
  succeed,
  takeQueued,
  unhold,
} from "./readiness";
export { addRequest, addUse, setPool } from "./requests";
export { addInheritedHost, describeHost, groupHostOf, occupyFor, setGroupHost, undefer, withhold } from "./roster";
export { earlyEdgeCount, expectDag, finishDag, linesScanned, scanDag, textAddress } from "./scan-dag";
export { scanRescue } from "./scan-rescue";
export {
  addHost,
  addSlots,
  busySlotCount,
  listSpannedHosts,
  retireSlot,
  setHostOpen,
  setHostReady,
  vacate,
} from "./slots";
export {
  addTask,
  countIn,
  findTask,
  idAddress,
  idLength,
  lineOf,
  parentsHashOf,
  priorityOf,
  requestOf,
  runtimeOf,
  setOrdering,
  setRequest,
  setRuntime,
  stateOf,
  taskCount,
} from "./tasks";
