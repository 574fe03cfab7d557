// `drover FILE` that prints, as JSON, what its coordinator did between the starts of two tasks: BENCH_FROM and BENCH_TO.
// With BENCH_TIMERS set, a task is a timer of as many seconds as its last word says, and prints a line.
import { Command } from "commander";
import process from "node:process";
import { threadSeconds } from "../../ffi/thread-time.ts";
import { execute } from "../../src/cli/execute.ts";
import { dagFrontEnd } from "../../src/cli/inputs.ts";
import { addRunOptions, resolveRunOptions } from "../../src/cli/run-options.ts";
import { Coordinator } from "../../src/engine/coordinator/coordinator.ts";
import { Roster } from "../../src/engine/coordinator/roster.ts";
import { Tally } from "../../src/engine/coordinator/tally.ts";
import { Switchboard } from "../../src/engine/transport/switchboard.ts";
import { ProcessRunner } from "../../src/runners/process/process-runner.ts";
import { successWithOutput } from "./workloads.ts";

const [from, to] = [Number(process.env.BENCH_FROM), Number(process.env.BENCH_TO)];
const totals = { started: 0, messages: 0, cpuSeconds: 0 };
const isMeasuring = (): boolean => totals.started >= from && totals.started < to;

const { send, receive } = Switchboard.prototype;
Switchboard.prototype.send = function (worker, message): void {
  if (isMeasuring()) totals.messages++;
  send.call(this, worker, message);
};
Switchboard.prototype.receive = function (): ReturnType<Switchboard["receive"]> {
  const envelope = receive.call(this);
  if (envelope && isMeasuring()) totals.messages++;
  return envelope;
};

const { step } = Coordinator.prototype;
Coordinator.prototype.step = function (now): boolean {
  const start = threadSeconds();
  const hasHeard = step.call(this, now);
  // A step that finds no message only shows that the coordinator has time to spare.
  if (hasHeard && isMeasuring()) totals.cpuSeconds += threadSeconds() - start;
  return hasHeard;
};

// Rank 0 only coordinates, as in the simulation, so that every task passes through MPI.
const { add } = Roster.prototype;
Roster.prototype.add = function (info): ReturnType<Roster["add"]> {
  return add.call(this, info.isRemote ? info : { ...info, slots: 0 });
};

const { started } = Tally.prototype;
Tally.prototype.started = function (attempt): void {
  totals.started++;
  started.call(this, attempt);
};

if (process.env.BENCH_TIMERS) {
  ProcessRunner.prototype.start = function ({ argv }, complete): { signal(): void } {
    this.reactor.after(Number(argv.at(-1)), () => complete(successWithOutput()));
    return { signal: () => {} };
  };
}

const command = addRunOptions(new Command().argument("<file>")).parse();
await execute(dagFrontEnd(command.args[0]!), resolveRunOptions(command.opts()));
if (totals.started > 0) {
  console.log(JSON.stringify({ messages: totals.messages / (to - from), cpuSeconds: totals.cpuSeconds / (to - from) }));
}
process.exit();
