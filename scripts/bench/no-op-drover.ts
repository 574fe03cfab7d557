// `drover FILE` in every respect, except that a task succeeds at once without a process.
import { Command } from "commander";
import process from "node:process";
import { execute } from "../../src/cli/execute.ts";
import { dagFrontEnd } from "../../src/cli/inputs.ts";
import { addRunOptions, resolveRunOptions } from "../../src/cli/run-options.ts";
import { ProcessRunner } from "../../src/runners/process/process-runner.ts";
import type { Execution } from "../../src/engine/worker/runner.ts";
import { type Stamps, takeStamps } from "../../src/system/stamps/stamp.ts";
import { Stamper } from "../../src/system/stamps/stamper.ts";

const OVER: Execution = { signal: () => {} };

ProcessRunner.prototype.start = (_assignment, complete) => {
  complete({ status: 0 });
  return OVER;
};

// Files are stamped in place, which makes the state of a million tasks that name files sooner than threads would.
Stamper.prototype.take = (request) => Promise.resolve(takeStamps({ ...request, bypassesCaches: false }) as Stamps);

const command = addRunOptions(new Command().argument("<file>")).parse();
await execute(dagFrontEnd(command.args[0]!), resolveRunOptions(command.opts()));
process.exit();
