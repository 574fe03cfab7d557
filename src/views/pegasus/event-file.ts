import type { QueuedLog, WriteQueue } from "../../engine/state/writer/queue.ts";

/** A text log that is handed to the writer once a step, so a kill loses next to nothing of it. */
export class EventFile {
  private readonly log: QueuedLog;
  private text = "";

  /** A run goes on without an "optional" log that cannot be written. */
  constructor(path: string, kind: "text" | "optional", writes: WriteQueue) {
    this.log = writes.openLog(path, kind);
  }

  add(line: string): void {
    this.text += `${line}\n`;
  }

  flush(): void {
    if (this.text !== "") this.log.append(this.text);
    this.text = "";
  }
}
