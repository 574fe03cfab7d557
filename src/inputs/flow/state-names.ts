// The task states that a workflow's author can see, and their spelling in the library.
import type { TaskState } from "../../base/task-state.ts";
import type { NodeState } from "./types.ts";

export const FLOW_STATES = ["waiting", "held", "running", "done", "failed", "blocked"] satisfies TaskState[];
export type FlowState = typeof FLOW_STATES[number];

export function publicName(state: FlowState): NodeState {
  return state === "waiting" ? "pending" : state;
}
