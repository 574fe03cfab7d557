// The program of a thread that runs WASI modules.
import { init } from "@wasmer/wasi";
import { threadSeconds } from "../../ffi/thread-time.ts";
import { causeOf } from "../base/errors.ts";
import { serve } from "../system/threads/serve.ts";
import { ModuleRun } from "./wasi/execution.ts";
import type { Ending, ModuleOutput, Order, Shared } from "./wasi/order.ts";

await init();
await serve<Order, Ending, ModuleOutput>(async (order, note, shared) => {
  const startedAt = threadSeconds();
  let ending: Ending;
  try {
    const run = new ModuleRun(order, shared as Shared, note);
    ending = run.run();
    run.free();
  } catch (error) {
    ending = { exitCode: 1, reason: causeOf(error) };
    // A call that was cut short leaves the library in no state to go on.
    await init(undefined, true);
  }
  return { ...ending, cpuSeconds: threadSeconds() - startedAt };
});
