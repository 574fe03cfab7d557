// The work of `drover attach`.
import process from "node:process";
import { isatty } from "node:tty";
import { ExitCode } from "../../base/errors.ts";
import { printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { attachStreams } from "../../sites/jobs/attach.ts";
import { isFinished, type JobRecord, outcomeOf } from "../../sites/jobs/record.ts";

export async function attachCommand(id: string): Promise<void> {
  const interrupt = new AbortController();
  process.on("SIGINT", () => interrupt.abort());
  let told = "";
  const onLook = (job: JobRecord): void => {
    const text = job.state === "Running"
      ? `attached to ${id}; Ctrl-D ends its input, and Ctrl-C detaches`
      : `waiting for ${id} to start`;
    if (!isFinished(job) && isatty(2) && text !== told) printMessage(told = text);
  };
  const { job, leftBecause } = await attachStreams(id, { signal: interrupt.signal, onLook });
  if (leftBecause) {
    printMessage(printable(`${leftBecause}; the job goes on, and \`drover attach ${id}\` returns to it`));
  } else if (job.exitCode === undefined) printMessage(printable(`${id} is ${outcomeOf(job)}: ${job.reason}`));
  process.exitCode = leftBecause ? ExitCode.stopped : job.exitCode ?? ExitCode.failed;
}
