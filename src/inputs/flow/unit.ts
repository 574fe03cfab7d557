// What a worker is told: a node, after the ancestors that it is hard-linked to, as steps in one working folder.
import type { TaskName } from "../../runners/function/tasks.ts";
import type { Input } from "../../runners/function/values.ts";
import type { FailureKind } from "./node-error.ts";

export const UNIT_RUNNER = "unit";

/** A name or pattern in a working folder. */
export interface Output {
  readonly path: string;
  readonly isOptional: boolean;
}

export interface FileLink extends Output {
  /** The absolute folder that `path` starts from. */
  readonly folder: string;
  /** Its name on arrival; for a pattern, the folder that the matches go to. */
  readonly to: string;
  /** The task that made it, if one did. */
  readonly producer?: number;
}

export interface Step {
  readonly id: string;
  /** A function; a command, whose words are the arguments; or what is done with the one file link. */
  readonly action: TaskName | "command" | "save" | "text";
  readonly args: Uint8Array;
  readonly inputs: readonly Input[];
  readonly files?: readonly FileLink[];
  readonly isMpi?: boolean;
  readonly env?: Readonly<Record<string, string>>;
}

export interface Unit {
  readonly steps: readonly Step[];
  readonly folder: string;
  /** Other units or the user use the folder too, so it is neither emptied first nor removed afterwards. */
  readonly isShared?: boolean;
  /** Its functions run in the coordinator's own process. */
  readonly isLocal?: boolean;
  readonly outputs?: readonly Output[];
  /** Why it cannot run. */
  readonly problem?: string;
}

/** In place of the value, when a unit fails outside the user's own code. */
export interface UnitFailure {
  readonly kind: FailureKind;
  /** A finished task whose file has vanished. */
  readonly producer?: number;
}
