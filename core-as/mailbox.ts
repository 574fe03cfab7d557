// Bulk data crosses the Wasm boundary here: bytes come in, numbers go out.
import { Column, List } from "./column";

export const inbox = new Column<u8>();
export const outbox = new List<i32>();

export function inboxAddress(length: i32): usize {
  inbox.reserve(length);
  return inbox.address;
}

export function outboxAddress(): usize {
  return outbox.address;
}
