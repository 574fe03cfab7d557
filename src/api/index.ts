// What `import … from "drover"` gives. docs/library.md is the reference, and these names are frozen.
export { type Checkpoint, checkpoint } from "../runners/checkpoint/checkpoint.ts";
export { type Context, context } from "../runners/function/call.ts";
export { type PoolTask, type PoolTaskState, type ThreadPool, threadPool } from "../runners/function/pool.ts";
export { type Task, tasks } from "../runners/function/tasks.ts";
export { type Codec, sendable } from "../runners/function/values.ts";
export { type FailureKind, NodeError } from "../inputs/flow/node-error.ts";
export type {
  FileRef,
  FlowDefinition as Workflow,
  GraphBuilder as Graph,
  In,
  Node,
  NodeOptions,
  NodeState,
  PlannedNode,
  StateChange,
  WorkflowOptions,
} from "../inputs/flow/types.ts";
export { workflow } from "./workflow.ts";
export * from "../sites/jobs/lazy-api.ts";
