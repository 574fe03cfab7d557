// The program of a thread that runs users' functions.
import { Console } from "node:console";
import process from "node:process";
import { Writable } from "node:stream";
import { workerData } from "node:worker_threads";
import { writeAll } from "../base/print.ts";
import { type Call, callTask, type Printed, takeFolderMark } from "../runners/function/call.ts";
import type { Answer } from "../runners/function/caller.ts";
import { serveCalls } from "../runners/function/serve-calls.ts";
import { serve } from "../system/threads/serve.ts";
import { provideLibrary } from "./provide.ts";

/** A running function must keep the thread alive even if it waits for nothing that the runtime knows of. */
const KEEP_ALIVE_MS = 2 ** 30;

let print = ([fd, data]: Printed): void => writeAll(fd, data);
/** What a module prints as it is imported has been printed once already, by the coordinator. */
let isImporting = false;

function capture(fd: 1 | 2): Writable {
  return new Writable({
    write(chunk, _encoding, done): void {
      if (!isImporting) print([fd, chunk]);
      done();
    },
  });
}

const [stdout, stderr] = [capture(1), capture(2)];
Object.assign(console, new Console({ stdout, stderr, colorMode: false }));
Object.defineProperties(process, { stdout: { value: stdout }, stderr: { value: stderr } });
// The real one would take the whole process with it.
process.abort = () => process.exit(134);
provideLibrary();
setInterval(() => {}, KEEP_ALIVE_MS);

const whileImporting = (is: boolean): boolean => isImporting = is;

function handle(call: Call): Answer | Promise<Answer> {
  const returned = callTask(call, whileImporting);
  return returned instanceof Promise
    ? returned.then((value) => [value, takeFolderMark()])
    : [returned, takeFolderMark()];
}

// A thread that has a process to itself is given no shared memory, and uses that process's pipes.
if (workerData) await serve<Call, Answer, Printed>((call, note) => (print = note, handle(call)));
else await serveCalls(handle).then(() => process.exit());
