// Where other hosts can reach this one.
import { networkInterfaces } from "node:os";
import { Refusal } from "../../base/errors.ts";

export const LOOPBACK = "127.0.0.1";

export interface OwnAddresses {
  /** The one address to listen on, or undefined for all. */
  readonly bound: string | undefined;
  /** What others should try, in order. */
  readonly published: readonly string[];
}

/** `chosen` is the name of an interface or one of its addresses, as given to `--interface`. */
export function ownAddresses(chosen: string | undefined): OwnAddresses {
  const all = Object.entries(networkInterfaces())
    .flatMap(([name, entries = []]) => entries.map((entry) => ({ name, ...entry })))
    // A link-local address means nothing without an interface of the host that dials it.
    .filter(({ address }) => !address.startsWith("fe80:"))
    .sort((left, right) => left.family.localeCompare(right.family));
  if (chosen === undefined) {
    const published = all.filter(({ internal }) => !internal).map(({ address }) => address);
    return { bound: undefined, published: published.length > 0 ? published : [LOOPBACK] };
  }
  const found = all.find(({ name, address }) => name === chosen || address === chosen);
  if (found) return { bound: found.address, published: [found.address] };
  const names = [...new Set(all.map(({ name }) => name))].join(", ") || "none";
  throw new Refusal(`--interface ${chosen}: this host has no such interface with an address; it has ${names}`);
}
