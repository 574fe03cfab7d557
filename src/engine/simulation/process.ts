// A simulated process: it sleeps until a message comes or its own time is due, and takes one step at a time.
import { Mailbox } from "../transport/mailbox.ts";
import type { Agenda } from "./agenda.ts";

export class SimulatedProcess<Mail> {
  readonly inbox: Mailbox<Mail> = new Mailbox();
  isAlive = true;
  /** It is working, or frozen, until then. */
  busyUntil = 0;
  private wakeAt = Infinity;
  /** The times for which it is on the agenda. A busy process asks for the same distant one after every step. */
  private readonly planned: number[] = [];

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
    if (this.planned.includes(at)) return;
    this.planned.push(at);
    this.agenda.at(at, this.onDue);
  }

  private readonly onDue = (): void => {
    const { planned } = this;
    planned[planned.indexOf(this.agenda.now)] = planned.at(-1)!;
    planned.pop();
    if (this.wakeAt !== this.agenda.now || !this.isAlive) return;
    this.wakeAt = Infinity;
    this.wake(this.agenda.now < this.busyUntil ? 0 : this.step());
  };
}
