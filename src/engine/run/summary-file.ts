import { writeFileSync } from "node:fs";
import { Refusal, trying } from "../../base/errors.ts";
import type { Listener, Summary } from "../coordinator/events.ts";
import type { WriteQueue } from "../state/writer/queue.ts";

/** Writes the summary as JSON, for scripts. The file is empty while the run lasts, and stays so after `kill -9`. */
export function summaryFile(path: string, writes: WriteQueue): Listener {
  trying(`write ${path}`, () => writeFileSync(path, ""), Refusal);
  const write = (summary: Summary): void => {
    const { total, done, doneEarlier, failed, blocked, interrupted, seconds, progressed, stopReason } = summary;
    const counts = { total, done, doneEarlier, failed, blocked, interrupted };
    const json = JSON.stringify({ ...counts, seconds, progressed, stopReason: stopReason?.kind ?? null }, null, 2);
    writes.replace(path, `${json}\n`);
  };
  return { summarised: write, closed: write };
}
