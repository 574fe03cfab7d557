// `drover attach`: ties this process's three streams to an Interactive job.
import { Buffer } from "node:buffer";
import { createReadStream, existsSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { isatty } from "node:tty";
import { causeOf, ExitCode, Refusal } from "../base/errors.ts";
import { printMessage, writeAll } from "../base/print.ts";
import { printable } from "../base/table.ts";
import { relayScript } from "./console-script.ts";
import { waitForJobs } from "./control.ts";
import { siteOf } from "./ending.ts";
import { randomName } from "./ids.ts";
import { isFinished, type JobRecord, outcomeOf, STORE_VERSION } from "./record.ts";
import { jobPath, readJob, readText, writeJson } from "./store.ts";

const STREAMS = ["stdout", "stderr"];
const TYPED_BYTES = 48 * 1024;
const [SHORTEST_REST_MS, LONGEST_REST_MS] = [20, 250];

/** How much of which attempt's streams has been shown. */
interface Position {
  readonly version: number;
  attempt: number;
  offsets: number[];
}

/** What has been typed and not sent yet. */
class Keyboard {
  private pending = Buffer.alloc(0);
  private hasEnded = false;

  constructor(onHangUp: () => void) {
    const wasTerminal = isatty(0);
    process.stdin.on("data", (chunk: Buffer) => {
      this.pending = Buffer.concat([this.pending, chunk]);
      if (this.pending.length > TYPED_BYTES) process.stdin.pause();
    }).on("error", onHangUp).on("end", () => {
      // A terminal that has gone away reads like Ctrl-D, but is no terminal any more.
      if (wasTerminal && !isatty(0)) onHangUp();
      else this.hasEnded = true;
    });
  }

  take(): { typed: Buffer; isLast: boolean } {
    const typed = this.pending.subarray(0, TYPED_BYTES);
    this.pending = this.pending.subarray(typed.length);
    if (this.pending.length <= TYPED_BYTES) process.stdin.resume();
    return { typed, isLast: this.hasEnded && this.pending.length === 0 };
  }
}

class Attachment {
  private readonly token = randomName(12);
  private readonly position: Position;
  private readonly keyboard = new Keyboard(() => this.leave("the terminal was closed"));

  /** `job` is kept up to date from outside. */
  constructor(public job: JobRecord) {
    writeJson(jobPath(job.id, "attached.json"), this.token);
    const stored = readText(jobPath(job.id, "shown.json"));
    this.position = stored ? JSON.parse(stored) : { version: STORE_VERSION, attempt: 1, offsets: [0, 0] };
  }

  leave(why: string): never {
    const { id } = this.job;
    printMessage(printable(`${why}; the job goes on, and \`drover attach ${id}\` returns to it`));
    process.exit(ExitCode.stopped);
  }

  async follow(): Promise<void> {
    for (const { position } = this;; await delay(SHORTEST_REST_MS)) {
      this.yieldToNewer();
      const { job } = this, isLatest = position.attempt >= job.attempts.length;
      if (isLatest && job.state === "Running") await this.relay(job);
      if (isLatest && !isFinished(job)) continue;
      await this.showRest();
      if (isLatest) return;
      Object.assign(position, { attempt: position.attempt + 1, offsets: [0, 0] });
    }
  }

  private yieldToNewer(): void {
    if (JSON.parse(readText(jobPath(this.job.id, "attached.json")) ?? "null") === this.token) return;
    this.leave("another `drover attach` has taken over");
  }

  private show(stream: number, bytes: Buffer): void {
    if (bytes.length === 0) return;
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
    for (let rest = 0; isRunning(); await delay(rest)) {
      const { typed, isLast } = this.keyboard.take();
      input.write(`${this.position.offsets.join(" ")} ${isLast ? "end" : "more"} ${typed.toString("base64")}\n`);
      const answer = await answers.next();
      if (answer.done) break;
      this.yieldToNewer();
      const parts = answer.value.split(",").map((text) => Buffer.from(text, "base64"));
      parts.forEach((bytes, stream) => this.show(stream, bytes));
      const isIdle = [typed, ...parts].every(({ length }) => length === 0);
      rest = isIdle ? Math.min(rest + SHORTEST_REST_MS, LONGEST_REST_MS) : 0;
    }
    input.end();
    await session;
    if (isRunning()) await delay(LONGEST_REST_MS);
  }
}

export async function attachCommand(id: string): Promise<void> {
  const job = readJob(id);
  if (!job.spec.description.interactive) {
    throw new Refusal(`${id} is not an Interactive job; \`drover output --partial\` fetches what it has written`);
  }
  const attachment = new Attachment(job);
  process.on("SIGINT", () => attachment.leave("detached"));
  let told = "";
  const onLook = ([current]: readonly JobRecord[]): void => {
    attachment.job = current!;
    if (isFinished(current!) || !isatty(2)) return;
    const text = current!.state === "Running"
      ? `attached to ${id}; Ctrl-D ends its input, and Ctrl-C detaches`
      : `waiting for ${id} to start`;
    if (text !== told) printMessage(told = text);
  };
  const [[ended]] = await Promise.all([waitForJobs([id], { onLook }), attachment.follow()]);
  if (ended!.exitCode === undefined) printMessage(printable(`${id} is ${outcomeOf(ended!)}: ${ended!.reason}`));
  process.exitCode = ended!.exitCode ?? ExitCode.failed;
}
