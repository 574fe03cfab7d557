// What the two ways of starting a process have in common.
import type { Lifeline } from "./descriptors.ts";
import type { EncodedEnvironment, NativeString } from "./strings.ts";

export interface SpawnRequest {
  readonly path: NativeString;
  readonly argv: readonly string[];
  readonly environment: EncodedEnvironment;
  readonly addedVariables: readonly string[];
  /** These become descriptors 0, 1, 2 and so on; the process gets no others. */
  readonly fds: readonly number[];
  readonly cwd: string | undefined;
  /** Megabytes that each process of the task may have. */
  readonly memoryLimit: number | undefined;
  /** Is tied to the new group. */
  readonly lifeline: Lifeline;
}

/** Returns the pid or throws. No descriptor of the request is below the count of them. */
export type Starter = (request: SpawnRequest) => number;
