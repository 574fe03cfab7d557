// An assignment for a worker in another process. Its id and command go from the graph and the input into the message as
// bytes, since making strings of them would cost the coordinator more than copying them.
import type { Graph } from "../graph/graph.ts";
import { type EncodedCommand, wordsOf } from "../graph/task.ts";
import type { Extras, QueuedAssignment } from "./messages.ts";

/** A copy made with `...` has no `id` or `argv`. Workers make such copies, but only of what they have unpacked. */
export class EncodedAssignment implements QueuedAssignment {
  expiresAt = 0;

  constructor(
    readonly graph: Graph,
    readonly command: EncodedCommand,
    readonly task: number,
    readonly cpus: number,
    readonly memory: number,
    readonly extras: Extras | undefined,
    readonly queue: number,
    readonly maxWait: number,
    readonly after: number,
    readonly isAwaited: boolean,
    readonly priority: number,
    readonly pathSeconds: number,
  ) {}

  get id(): string {
    return this.graph.id(this.task);
  }

  get argv(): string[] {
    return wordsOf(this.command);
  }
}
