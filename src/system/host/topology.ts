// How CPUs group into cores and sockets.
import { range, readSystemFile } from "../system.ts";

/** Groups of CPU numbers. A CPU that sysfs does not describe is in none. */
export interface Topology {
  cores: number[][];
  sockets: number[][];
}

export interface CpuLayout {
  /** The threads of a core are adjacent, and so are the cores of a socket. */
  cpuIds: number[];
  threadsPerCore: number;
  threadsPerSocket: number;
}

/** Reads the kernel's form `0-3,8`. */
export function parseCpuList(text = ""): number[] {
  return [...text.matchAll(/(\d{1,5})(?:-(\d{1,5}))?/g)].flatMap(([, first, last = first]) =>
    range(Number(last) - Number(first) + 1).map((offset) => Number(first) + offset)
  );
}

export function readTopology(cpus: number[], root = ""): Topology {
  const groupsIn = (file: string): number[][] => {
    const groups: number[][] = [];
    const unseen = new Set(cpus);
    for (const cpu of unseen) {
      const group = parseCpuList(readSystemFile(`${root}/sys/devices/system/cpu/cpu${cpu}/topology/${file}`));
      if (!group.includes(cpu)) continue;
      groups.push(group);
      for (const sibling of group) unseen.delete(sibling);
    }
    return groups;
  };
  // Despite its name, core_siblings_list holds the whole socket.
  return { cores: groupsIn("thread_siblings_list"), sockets: groupsIn("core_siblings_list") };
}

/** Names each CPU's group by the group's first CPU. */
function leadersOf(groups: number[][]): Map<number, number> {
  const leaders = new Map<number, number>();
  for (const group of groups) if (!leaders.has(group[0]!)) { for (const cpu of group) leaders.set(cpu, group[0]!); }
  return leaders;
}

/** The size that all the groups have, if they have the same. */
function evenSize(cpus: number[], groupOf: (cpu: number) => number): number | undefined {
  const sizes = new Set([...Map.groupBy(cpus, groupOf).values()].map((group) => group.length));
  return sizes.size === 1 ? [...sizes][0] : undefined;
}

/** Orders the CPUs and keeps the first `count`. Uneven cores count as single threads, uneven sockets as one socket. */
export function layOut(cpus: number[], count: number, topologies: Topology[]): CpuLayout {
  const cores = leadersOf(topologies.flatMap((topology) => topology.cores));
  const sockets = leadersOf(topologies.flatMap((topology) => topology.sockets));
  const coreOf = (cpu: number): number => cores.get(cpu) ?? cpu;
  const socketOf = (cpu: number): number => sockets.get(cpu) ?? 0;
  const cpuIds = cpus.toSorted((a, b) => socketOf(a) - socketOf(b) || coreOf(a) - coreOf(b) || a - b).slice(0, count);
  return {
    cpuIds,
    threadsPerCore: evenSize(cpuIds, coreOf) ?? 1,
    threadsPerSocket: evenSize(cpuIds, socketOf) ?? cpuIds.length,
  };
}
