// The coordinator's side of all links: to workers in its own process, and through `remote` to the other ranks.
import type { CoordinatorLink, ToCoordinator, ToWorker, WorkerLink } from "../protocol/messages.ts";
import { Mailbox } from "./mailbox.ts";

export class Switchboard implements CoordinatorLink {
  private readonly incoming = new Mailbox<{ from: number; message: ToCoordinator }>();
  /** By negated address. */
  private readonly outgoing: Mailbox<ToWorker>[] = [];
  private fetchFailure: { readonly error: unknown } | undefined;

  constructor(private readonly remote?: CoordinatorLink) {}

  get hasLocalMail(): boolean {
    return !this.incoming.isEmpty || this.outgoing.some((mailbox) => !mailbox.isEmpty);
  }

  /** For a worker in this process, whose address is zero or less. */
  connect(from: number): WorkerLink {
    const mailbox = this.mailboxOf(from);
    return { send: (message) => this.incoming.put({ from, message }), receive: () => mailbox.take() };
  }

  send(worker: number, message: ToWorker): void {
    if (worker > 0) this.remote!.send(worker, message);
    else this.mailboxOf(worker).put(message);
  }

  receive(): { from: number; message: ToCoordinator } | undefined {
    const failure = this.fetchFailure;
    this.fetchFailure = undefined;
    if (failure) throw failure.error;
    return this.incoming.take() ?? this.remote?.receive();
  }

  /**
   * Returns whether another rank has sent a message. It is kept for `receive`, and so is an error, since only the
   * coordinator's step can stop the run in order and put the results so far on record.
   */
  fetchRemote(): boolean {
    try {
      const envelope = this.remote?.receive();
      if (envelope) this.incoming.put(envelope);
      return envelope !== undefined;
    } catch (error) {
      this.fetchFailure = { error };
      return true;
    }
  }

  private mailboxOf(address: number): Mailbox<ToWorker> {
    return this.outgoing[Math.abs(address)] ??= new Mailbox();
  }
}
