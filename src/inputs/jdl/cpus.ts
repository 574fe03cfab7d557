// Which hosts a job's CPUs are on.
import { hostname } from "node:os";
import type { Resources } from "../../languages/jdl/job.ts";
import type { Extras } from "../../engine/protocol/messages.ts";

export type Hosts = NonNullable<Extras["hosts"]>;

const THIS_HOST = hostname();

/** The hosts that were reserved, or just HostNumber of them if they have room. */
export function hostsToUse({ cpus, hosts: wanted }: Resources, reserved: Hosts | undefined): Hosts {
  if (!reserved) return [{ name: THIS_HOST, cpus }];
  const first = reserved.slice(0, wanted);
  return first.reduce((sum, host) => sum + host.cpus, 0) >= cpus ? first : reserved;
}
