// Ties this process's three streams to an Interactive job.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { isatty } from "node:tty";
import { causeOf, Refusal } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import { relayScript } from "./console-script.ts";
import { waitForJobs } from "./control.ts";
import { siteOf } from "./ending.ts";
import { randomName } from "./ids.ts";
import { isFinished, type JobRecord, STORE_VERSION } from "./record.ts";
import { jobPath, readJob, readText, writeJson } from "./store.ts";

const STREAMS = ["stdout", "stderr"];
const TYPED_BYTES = 48 * 1024;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 250];

/** How much of which attempt's streams has been shown. */
interface Position {
  readonly version: number;
  attempt: number;
  offsets: number[];
}

/** What has been typed and not sent yet. */
class Keyboard {
  private pending = Buffer.alloc(0);
  private hasEnded = process.stdin.readableEnded;

  private readonly wasTerminal = isatty(0);
  private readonly listeners = Object.entries({
    data: (chunk: Buffer) => {
      this.pending = Buffer.concat([this.pending, chunk]);
      if (this.pending.length > TYPED_BYTES) process.stdin.pause();
    },
    error: () => this.onHangUp(),
    // A terminal that has gone away reads like Ctrl-D, but is no terminal any more.
    end: () => this.wasTerminal && !isatty(0) ? this.onHangUp() : void (this.hasEnded = true),
  });

  constructor(private readonly onHangUp: () => void) {
    for (const [event, listener] of this.listeners) process.stdin.on(event, listener);
  }

  close(): void {
    for (const [event, listener] of this.listeners) process.stdin.off(event, listener);
    process.stdin.pause();
  }

  take(): { typed: Buffer; isLast: boolean } {
    const typed = this.pending.subarray(0, TYPED_BYTES);
    this.pending = this.pending.subarray(typed.length);
    if (this.pending.length <= TYPED_BYTES) process.stdin.resume();
    return { typed, isLast: this.hasEnded && this.pending.length === 0 };
  }
}

class Attachment {
  /** Its reason says why the streams were let go. */
  readonly leaving = new AbortController();
  private readonly token = randomName(12);
  private readonly position: Position;
  private readonly keyboard = new Keyboard(() => this.leave("the terminal was closed"));

  /** `job` is kept up to date from outside. */
  constructor(public job: JobRecord) {
    writeJson(jobPath(job.id, "attached.json"), this.token);
    const stored = readText(jobPath(job.id, "shown.json"));
    this.position = stored ? JSON.parse(stored) : { version: STORE_VERSION, attempt: 1, offsets: [0, 0] };
  }

  leave(why: string): void {
    this.leaving.abort(why);
    this.keyboard.close();
  }

  async follow(): Promise<void> {
    for (const { position } = this; this.isHeld(); await delay(SHORTEST_PAUSE_MS)) {
      const { job } = this, isLatest = position.attempt >= job.attempts.length;
      if (isLatest && job.state === "Running") await this.relay(job);
      if (isLatest && !isFinished(job)) continue;
      await this.showRest();
      if (isLatest) return;
      Object.assign(position, { attempt: position.attempt + 1, offsets: [0, 0] });
    }
  }

  private isHeld(): boolean {
    const holder = JSON.parse(readText(jobPath(this.job.id, "attached.json")) ?? "null");
    if (holder !== this.token) this.leave("another `drover attach` has taken over");
    return !this.leaving.signal.aborted;
  }

  private show(stream: number, bytes: Buffer): void {
    if (bytes.length === 0 || !this.isHeld()) return;
    writeAll(stream + 1, bytes);
    this.position.offsets[stream]! += bytes.length;
    writeJson(jobPath(this.job.id, "shown.json"), this.position);
  }

  /** An attempt that has ended has its streams in the store. */
  private async showRest(): Promise<void> {
    const { attempt, offsets } = this.position;
    for (const [stream, name] of STREAMS.entries()) {
      const path = jobPath(this.job.id, `attempt-${attempt}`, name);
      if (!existsSync(path)) continue;
      for await (const bytes of createReadStream(path, { start: offsets[stream] })) this.show(stream, bytes);
    }
  }

  /** One session serves for as long as the attempt runs. */
  private async relay(job: JobRecord): Promise<void> {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const answers = createInterface({ input: output })[Symbol.asyncIterator]();
    const session = siteOf(job).session.run(relayScript(job.attempts.at(-1)!.folder), { input, output })
      .catch((error) => this.leave(`the connection was lost (${causeOf(error)})`)).finally(() => output.end());
    const isRunning = (): boolean => this.job.state === "Running" && this.job.attempts.length === job.attempts.length;
    for (let pauseMs = 0; isRunning() && this.isHeld(); await delay(pauseMs)) {
      const { typed, isLast } = this.keyboard.take();
      input.write(`${this.position.offsets.join(" ")} ${isLast ? "end" : "more"} ${typed.toString("base64")}\n`);
      const answer = await answers.next();
      if (answer.done) break;
      const parts = answer.value.split(",").map((text) => Buffer.from(text, "base64"));
      parts.forEach((bytes, stream) => this.show(stream, bytes));
      const isIdle = [typed, ...parts].every(({ length }) => length === 0);
      pauseMs = isIdle ? Math.min(pauseMs + SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS) : 0;
    }
    input.end();
    await session;
    if (isRunning()) await delay(LONGEST_PAUSE_MS);
  }
}

/** Gives the job as it stands when it has ended, or else why the streams were let go before that. */
export async function attachStreams(
  id: string,
  { signal, onLook }: { signal?: AbortSignal; onLook?: (job: JobRecord) => void } = {},
): Promise<{ job: JobRecord; leftBecause?: string }> {
  const job = readJob(id);
  if (!job.spec.description.interactive) {
    throw new Refusal(`${id} is not an Interactive job; \`drover output --partial\` fetches what it has written`);
  }
  const attachment = new Attachment(job), { signal: left } = attachment.leaving, hasLeft = once(left, "abort");
  const detach = (): void => attachment.leave("detached");
  if (signal?.aborted) detach();
  signal?.addEventListener("abort", detach);
  const waiting = waitForJobs([id], { signal: left, onLook: ([seen]) => (attachment.job = seen!, onLook?.(seen!)) });
  try {
    await Promise.race([hasLeft, Promise.all([waiting, attachment.follow()])]);
    return { job: readJob(id), leftBecause: left.reason };
  } finally {
    signal?.removeEventListener("abort", detach);
    detach();
  }
}
