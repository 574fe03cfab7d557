// What `import … from "drover"` gives. docs/library.md is the reference, and these names are frozen.
export { type Checkpoint, checkpoint } from "../checkpoint/checkpoint.ts";
export { type Context, context } from "../functions/call.ts";
export { type PoolTask, type PoolTaskState, type ThreadPool, threadPool } from "../functions/pool.ts";
export { type Task, tasks } from "../functions/tasks.ts";
export { type Codec, sendable } from "../functions/values.ts";
export { type FailureKind, NodeError } from "../flow/node-error.ts";
export type {
  FileRef,
  Graph,
  In,
  Node,
  NodeOptions,
  NodeState,
  PlannedNode,
  StateChange,
  Workflow,
  WorkflowOptions,
} from "../flow/types.ts";
export { workflow } from "../flow/workflow.ts";
export * from "../jobs/lazy-api.ts";
