// A workflow as a value. Every thread imports this with the user's module, so the engine is loaded only for a run.
import { isMainThread } from "node:worker_threads";
import { Refusal } from "../base/errors.ts";
import type { Body, FlowDefinition } from "../inputs/flow/types.ts";

export const bodies: WeakMap<object, Body<unknown>> = new WeakMap();
/** To tell a forgotten `export default` from a program that runs its workflows itself. */
export const usage = { isDefined: false, isRun: false };
/** What `drover run` was told, for a program that runs its workflows itself. */
export const commandLine: { elastic?: boolean } = {};

/** Export the result as the default for `drover run`, or call `run` on it. The body runs on the coordinator only. */
export function workflow<R>(name: string, body: Body<R>): FlowDefinition<R> {
  if (typeof name !== "string" || name === "" || typeof body !== "function") {
    throw new Refusal("workflow() takes a name and a function");
  }
  const engine = async (): Promise<typeof import("./run-in-program.ts")> => {
    if (!isMainThread) {
      throw new Refusal("a module with tasks is imported by every thread; put its run() under if (import.meta.main)");
    }
    usage.isRun = true;
    return await import("./run-in-program.ts");
  };
  const defined: FlowDefinition<R> = {
    name,
    run: async (options) => await (await engine()).runInProgram(body, { name, ...commandLine, ...options }),
    plan: async (args) => (await (await engine()).planNodes(body, { name, args })).nodes,
    clean: async (options) => (await engine()).clean(options?.name ?? name),
  };
  bodies.set(defined, body);
  usage.isDefined = true;
  return defined;
}
