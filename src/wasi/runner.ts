import { Refusal } from "../base/errors.ts";
import type { RunnerContext } from "../processes/context.ts";
import type { Runner } from "../worker/runner.ts";

export function wasiRunner(_context: RunnerContext): Runner {
  throw new Refusal("WASI tasks are not supported");
}
