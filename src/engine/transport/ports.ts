// One rank's end of a transport, before messages are decoded.
import { Mailbox } from "./mailbox.ts";

export interface Port<Parcel = Uint8Array> {
  send(to: number, bytes: Parcel): void;
  receive(): { from: number; bytes: Parcel } | undefined;
}

/** Two ports on one: the first receives what `origin` sends, and the second all the rest. */
export function splitByOrigin<Parcel>(port: Port<Parcel>, origin: number): [Port<Parcel>, Port<Parcel>] {
  type Received = { from: number; bytes: Parcel };
  const [fromOrigin, fromOthers] = [new Mailbox<Received>(), new Mailbox<Received>()];
  const portFor = (mailbox: Mailbox<Received>): Port<Parcel> => ({
    send: (to, bytes) => port.send(to, bytes),
    receive(): Received | undefined {
      while (mailbox.isEmpty) {
        const received = port.receive();
        if (!received) break;
        (received.from === origin ? fromOrigin : fromOthers).put(received);
      }
      return mailbox.take();
    },
  });
  return [portFor(fromOrigin), portFor(fromOthers)];
}
