// The program of a process that holds one thread for users' functions. The thread takes the calls itself; this only
// tells the rank if it ends. A function is not run on the main thread, where a module might take itself for the program.
import process from "node:process";
import { Worker } from "node:worker_threads";
import { setCloseOnExec } from "../../ffi/descriptors.ts";
import { threadEntry } from "../../ffi/layout.ts";
import { describeCrash } from "../runners/function/caller.ts";
import { answer, CHANNEL, CRASHED } from "../runners/function/serve-calls.ts";

// These describe the first call only.
for (const name of ["PMC_TASK", "PMC_MEMORY", "PMC_AFFINITY"]) delete process.env[name];
Object.values(CHANNEL).forEach(setCloseOnExec);
const [error, exitCode] = await new Promise<[unknown, number]>((resolve) => {
  new Worker(threadEntry("api/thread"))
    .on("error", (error) => resolve([error, 1]))
    .on("exit", (code) => resolve([undefined, code]));
});
answer(CRASHED, describeCrash(error, exitCode));
process.exit(exitCode);
