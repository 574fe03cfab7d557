// Which hosts a job's CPUs are on.
import { hostname } from "node:os";
import type { Resources } from "../jdl/job.ts";
import type { Extras } from "../protocol/messages.ts";

export type Share = NonNullable<Extras["hosts"]>[number];

const THIS_HOST = hostname();

/** Spreads the CPUs evenly over the hosts that were reserved, or over HostNumber of them if they have room. */
export function sharesOf({ cpus, hosts: wanted }: Resources, reserved: readonly Share[] | undefined): Share[] {
  if (!reserved || reserved.length === 1) return [{ name: reserved?.[0]?.name ?? THIS_HOST, cpus }];
  const first = reserved.slice(0, wanted);
  const hosts = first.reduce((sum, host) => sum + host.cpus, 0) >= cpus ? first : reserved;
  const shares = hosts.map(({ name }) => ({ name, cpus: 0 }));
  for (let left = cpus, at = 0; left > 0; at = (at + 1) % hosts.length) {
    if (shares[at]!.cpus === hosts[at]!.cpus) continue;
    shares[at]!.cpus++;
    left--;
  }
  return shares.filter((share) => share.cpus > 0);
}

/** The text of `$DROVER_NODEFILE`. */
export function nodeFileText(shares: readonly Share[]): string {
  return shares.map(({ name, cpus }) => `${name}\n`.repeat(cpus)).join("");
}
