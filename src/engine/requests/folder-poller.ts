// Has the writer look for requests beside the rescue file, and write their answers there.
import { splitFrame } from "../../system/frames.ts";
import type { Listener } from "../coordinator/events.ts";
import type { FoundRequest } from "../state/request-folder.ts";
import type { WriteQueue } from "../state/writer/queue.ts";
import type { RequestHandler } from "./handler.ts";
import { encodeMessage, type MessageData } from "./message.ts";

/** Requests often come in a row, as from a loop or `logs --follow`, so for a while after one it looks more often. */
const LOOK_SECONDS = { usual: 0.5, alert: 0.05, staysAlert: 2 } as const;

export class FolderPoller implements Listener {
  private handler: RequestHandler | undefined;
  private found: readonly FoundRequest[] = [];
  private lookAt = Infinity;
  private alertUntil = 0;

  constructor(private readonly writes: WriteQueue, private readonly clock: () => number) {}

  serve(handler: RequestHandler): void {
    this.handler = handler;
    this.lookAt = this.clock() + LOOK_SECONDS.usual / 2;
  }

  /** The clients then turn to whoever comes next. */
  stopping(): void {
    this.handler = undefined;
  }

  nextTickAt(): number {
    return !this.handler ? Infinity : this.found.length > 0 ? 0 : this.lookAt;
  }

  tick(now: number): void {
    if (now < this.nextTickAt()) return;
    const { writes, found } = this;
    this.found = [];
    for (const { name, message } of found) {
      const answer = (fields: object, data?: MessageData): void => {
        const bytes = encodeMessage(fields, data);
        writes.add({ kind: "answer", name, bytes }, bytes.length, true);
      };
      const frame = splitFrame(message);
      if (frame) this.handler?.handle(...frame, { answer });
      else answer({ kind: "answer", id: null, error: "the message does not have the length that it states" });
    }
    if (now < this.lookAt) return;
    this.lookAt = Infinity;
    writes.add({ kind: "look" }, 0, true);
    writes.afterWritten((_, { requests = [] }) => {
      const now = this.clock();
      this.found = requests;
      if (requests.length > 0) this.alertUntil = now + LOOK_SECONDS.staysAlert;
      this.lookAt = now + (now < this.alertUntil ? LOOK_SECONDS.alert : LOOK_SECONDS.usual);
    }, true);
  }
}
