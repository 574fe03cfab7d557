// Starts and ends the writer of a real run. While it lives, drover's own messages go through it too, since stderr may
// be a file on the disk that stalls, or a pipe that nobody reads.
import { write } from "node:fs";
import { Buffer } from "node:buffer";
import { currentTime } from "../../base/clock.ts";
import { errorCode } from "../../base/errors.ts";
import { divertPrinting } from "../../base/print.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Listener } from "../coordinator/events.ts";
import type { DiskLedger } from "../state/disk-ledger.ts";
import { WriterThread } from "../state/writer/link.ts";
import { WriteQueue } from "../state/writer/queue.ts";
import type { WriterSettings } from "../state/writer/requests.ts";

const MOST_MESSAGE_BYTES = 1 << 20;
const RETRY_MS = 10;
/** How long messages may take to be written once the writer has been given up. */
const LAST_MESSAGE_SECONDS = 0.5;

/** Writes to stderr from the runtime's own thread pool, so that messages can overtake a stalled writer. */
class Bypass {
  private unwritten = Buffer.alloc(0);

  get isBusy(): boolean {
    return this.unwritten.length > 0;
  }

  /** If stderr itself stays blocked, what comes after the first megabyte is dropped. */
  print(text: string): void {
    const { isBusy } = this;
    if (this.unwritten.length < MOST_MESSAGE_BYTES) this.unwritten = Buffer.concat([this.unwritten, Buffer.from(text)]);
    if (!isBusy) this.writeMore();
  }

  private writeMore(): void {
    if (!this.isBusy) return;
    write(2, this.unwritten, (error, count) => {
      if (errorCode(error) === "EAGAIN") return void setTimeout(() => this.writeMore(), RETRY_MS);
      // With stderr gone there is nowhere left to complain.
      this.unwritten = this.unwritten.subarray(error ? this.unwritten.length : count);
      this.writeMore();
    });
  }
}

export class Writing implements Listener {
  readonly queue: WriteQueue;
  private readonly thread: WriterThread;
  private readonly bypass = new Bypass();
  private ledger: DiskLedger | undefined;

  /** The thread loads while the workflow is read. */
  constructor(private readonly reactor: Reactor) {
    this.queue = new WriteQueue(this.thread = new WriterThread(reactor), currentTime);
  }

  /** From then on the writer holds the run's lock, and gives it up. */
  get hasStarted(): boolean {
    return this.ledger !== undefined;
  }

  /** Returns when the writer has its files open, so that no task can remove one first or use up the descriptors. */
  async start(settings: WriterSettings, ledger: DiskLedger): Promise<void> {
    const { queue, bypass } = this;
    this.ledger = ledger;
    this.thread.setUp(settings);
    let isOpen = false;
    queue.afterWritten(() => isOpen = true, true);
    for (ledger.step(currentTime(), false); !isOpen; ledger.step(currentTime(), false)) {
      await this.reactor.wait(Infinity);
    }
    divertPrinting((stream, text) => {
      if (stream === "stderr" && bypass.isBusy) bypass.print(text);
      else queue.print(stream, text);
    });
  }

  tick(): void {
    if (this.queue.isStalled) this.bypass.print(this.queue.takeMessages());
  }

  /** Waits for the last writes, and throws if one fails. If they stall, it waits only until `isImpatient`. */
  async finish(isImpatient: () => boolean): Promise<void> {
    const { queue, bypass, reactor, ledger } = this;
    try {
      while (ledger && !ledger.close()) {
        this.tick();
        if (queue.isStalled && isImpatient()) break;
        await reactor.wait(Infinity);
      }
    } finally {
      if (ledger && !queue.isClosed) queue.send(true, true);
      for (
        const end = currentTime() + LAST_MESSAGE_SECONDS;
        bypass.isBusy && (currentTime() < end || !isImpatient());
      ) {
        await reactor.wait(currentTime() + RETRY_MS / 1000);
      }
      divertPrinting(undefined);
      this.thread.close();
    }
  }
}
