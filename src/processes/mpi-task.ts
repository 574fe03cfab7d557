import { Refusal } from "../base/errors.ts";
import type { RunnerContext } from "../processes/context.ts";
import type { Runner } from "../worker/runner.ts";

export function mpiTaskRunner(_context: RunnerContext): Runner {
  throw new Refusal("--ranks is not supported");
}
