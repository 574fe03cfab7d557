// A simulated process: it sleeps until a message comes or its own time is due, and takes one step at a time.
import { Mailbox } from "../transport/mailbox.ts";
import type { Agenda } from "./agenda.ts";

export class SimulatedProcess<Mail> {
  readonly inbox: Mailbox<Mail> = new Mailbox();
  isAlive = true;
  /** It is working, or frozen, until then. */
  busyUntil = 0;
  private wakeAt = Infinity;

  /** `step` returns when it must be called again at the latest. */
  constructor(private readonly agenda: Agenda, private readonly step: () => number) {}

  deliver(mail: Mail): void {
    this.inbox.put(mail);
    this.wake();
  }

  wake(time = 0): void {
    const at = Math.max(time, this.agenda.now, this.busyUntil);
    if (at >= this.wakeAt || !this.isAlive) return;
    this.wakeAt = at;
    this.agenda.at(at, this.onDue);
  }

  private readonly onDue = (): void => {
    if (this.wakeAt !== this.agenda.now || !this.isAlive) return;
    this.wakeAt = Infinity;
    this.wake(this.agenda.now < this.busyUntil ? 0 : this.step());
  };
}
