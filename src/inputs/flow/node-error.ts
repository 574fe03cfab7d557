import { DroverError } from "../../base/errors.ts";

export type FailureKind = "execution" | "file" | "site" | "stopped" | "graph";

/** What awaiting a failed or blocked node rejects with. It is about the node that failed, which may be an ancestor. */
export class NodeError extends DroverError {
  override readonly name = "NodeError";

  /** `stdout` and `stderr` are the ends of what the last attempt printed. A function's stack is in `stderr`. */
  constructor(
    readonly id: string,
    readonly kind: FailureKind,
    reason: string,
    readonly stdout: string = "",
    readonly stderr: string = "",
  ) {
    super(`node ${id} failed: ${reason}`);
    this.stack = `${this.name}: ${this.message}\n${stderr}`.trimEnd();
  }
}
