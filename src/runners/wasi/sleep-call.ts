// The call behind sleep(), which @wasmer/wasi lacks. Its clocks all count from the epoch.
import { type Calls, Errno, type GuestMemory } from "./guest.ts";

const Subscription = { bytes: 48, kind: 8, timeout: 24, flags: 40 } as const;
const Event = { bytes: 32, kind: 10 } as const;
const TAG_BYTES = 8;
const CLOCK = 0;
const IS_ABSOLUTE = 1;

/** Files in memory are always ready. */
function millisecondsUntil(subscription: DataView): number {
  if (subscription.getUint8(Subscription.kind) !== CLOCK) return 0;
  const timeout = Number(subscription.getBigUint64(Subscription.timeout, true)) / 1e6;
  return Math.max(0, subscription.getUint8(Subscription.flags) & IS_ABSOLUTE ? timeout - Date.now() : timeout);
}

export function sleepCall(guest: GuestMemory, sleep: (milliseconds: number) => void): Calls {
  return {
    poll_oneoff(subscriptions, events, count, result): number {
      if (count <= 0) return Errno.invalid;
      const addresses = Array.from({ length: count }, (_, at) => subscriptions + at * Subscription.bytes);
      const waits = addresses.map((address) => millisecondsUntil(guest.view(address)));
      const shortest = Math.min(...waits);
      sleep(shortest);
      const due = addresses.filter((_, at) => waits[at] === shortest);
      due.forEach((address, at) => {
        const event = guest.bytes(events + at * Event.bytes, Event.bytes).fill(0);
        event.set(guest.bytes(address, TAG_BYTES));
        event[Event.kind] = guest.view(address).getUint8(Subscription.kind);
      });
      guest.view(result).setUint32(0, due.length, true);
      return Errno.none;
    },
  };
}
