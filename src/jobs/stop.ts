// Carries out a request to cancel. The job is Cancelled only once its site has confirmed that.
import { setTimeout as delay } from "node:timers/promises";
import { DroverError } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { lastLine, sections } from "../sites/session.ts";
import { parseNotes } from "./attempt-script.ts";
import type { Ending } from "./create.ts";
import { collect, siteOf } from "./ending.ts";
import { AWAIT_HAND_OVER } from "./hand-over.ts";
import { applySighting, handleOf } from "./poll.ts";
import { isFinished, isHandedOver, type JobRecord, moveTo } from "./record.ts";
import { saveJob } from "./store.ts";

export const CANCELLED: Ending = { state: "Cancelled", reason: "cancelled by the user" };

async function stopOnSite(job: JobRecord): Promise<void> {
  const { session, manager } = siteOf(job), attempt = job.attempts.at(-1)!;
  const { stdout } = await session.run(`cd ${shellQuote(attempt.folder)} || exit
${AWAIT_HAND_OVER}
mkdir started 2>/dev/null || [ -s status ] || sleep 1
echo @@handle; cat handle; echo; echo @@status; cat status`);
  const found = sections(stdout), notes = parseNotes(found.get("status") ?? "");
  attempt.batchId = notes.started?.batchId || attempt.batchId || found.get("handle")?.trim() || undefined;
  if (job.state === "Ready" && notes.started) moveTo(job, "Scheduled");
  const handle = handleOf(job);
  if (isHandedOver(job)) await applySighting(job, { handle, notes });
  if (notes.ended || attempt.batchId === undefined) return;
  const reply = await session.run(manager.cancel(handle));
  if (reply.code !== 0 && notes.started) {
    // Cancelling a job that has just ended fails too, and only the queue can tell the two apart.
    const queue = await session.run(manager.query([handle]));
    if (queue.code !== 0 || manager.parseListings(queue.stdout, [handle]).get(handle.id)?.ended === false) {
      throw new DroverError(`cannot cancel: ${lastLine(reply.stderr) || lastLine(reply.stdout)}`);
    }
  }
  // A moment for the program to write its last lines.
  if (notes.started && manager.kind !== "fork") await delay(500);
  await collect(job);
}

/** The caller holds the job's lock. A job that turns out to have ended keeps its own outcome. */
export async function stopJob(job: JobRecord): Promise<void> {
  if (isHandedOver(job) || (job.state === "Ready" && job.attempts.at(-1)!.staged)) await stopOnSite(job);
  if (!isFinished(job)) moveTo(job, "Cancelled", CANCELLED.reason);
  saveJob(job);
}
