// Resource limits: drover's own on open files, and those that tasks start with.
import process from "node:process";
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", {
  getrlimit: { args: ["int", "bytes"], returns: "int" },
  setrlimit: { args: ["int", "bytes"], returns: "int" },
});

const Resource = { data: 2, stack: 3, residentSet: 5, processes: 6, openFiles: 7, addressSpace: 9 } as const;
/** The hard limit may be a thousand times this, which some libraries size their tables by. */
const MOST_OPEN_FILES = 1n << 20n;

export interface ResourceLimit {
  readonly resource: number;
  readonly soft: bigint;
  readonly hard: bigint;
}

function getLimit(resource: number): ResourceLimit {
  const values = new BigUint64Array(2);
  libc.getrlimit(resource, values);
  return { resource, soft: values[0]!, hard: values[1]! };
}

function setLimit({ resource, soft, hard }: ResourceLimit): boolean {
  return libc.setrlimit(resource, BigUint64Array.of(soft, hard)) === 0;
}

/** The limit on open files that the user set, if drover has raised its own above that. */
let userOpenFiles: ResourceLimit | undefined;

/** Each running task takes several of drover's descriptors. */
export function raiseOpenFileLimit(): void {
  const limit = getLimit(Resource.openFiles);
  const soft = limit.hard < MOST_OPEN_FILES ? limit.hard : MOST_OPEN_FILES;
  if (soft > limit.soft && setLimit({ ...limit, soft })) userOpenFiles = limit;
}

export function descriptorLimit(): number {
  return Number(getLimit(Resource.openFiles).soft);
}

/** How many processes and threads the user may have on this host. The limit does not bind root. */
export function processLimit(): number {
  return process.getuid!() === 0 ? Infinity : Number(getLimit(Resource.processes).soft);
}

/** The limits in which every task differs from drover. */
export function taskLimits(): ResourceLimit[] {
  return userOpenFiles ? [userOpenFiles] : [];
}

/** A process that `start` starts inherits the user's limit on open files, and not drover's. */
export function withUserLimits<T>(start: () => T): T {
  if (!userOpenFiles) return start();
  const own = getLimit(Resource.openFiles);
  setLimit(userOpenFiles);
  try {
    return start();
  } finally {
    setLimit(own);
  }
}

/** What --strict-limits sets. A hard limit that is lower already stays. */
export function memoryLimits(megabytes: number): ResourceLimit[] {
  const wanted = BigInt(megabytes) << 20n;
  return [Resource.data, Resource.stack, Resource.residentSet, Resource.addressSpace].map((resource) => {
    const { hard } = getLimit(resource);
    const bytes = wanted < hard ? wanted : hard;
    return { resource, soft: bytes, hard: bytes };
  });
}

const ULIMIT_FLAGS: Record<number, string> = {
  [Resource.data]: "-d",
  [Resource.stack]: "-s",
  [Resource.residentSet]: "-m",
  [Resource.addressSpace]: "-v",
};

/** The shell's way to set one of `memoryLimits`. */
export function ulimitCommand({ resource, soft }: ResourceLimit): string {
  return `ulimit ${ULIMIT_FLAGS[resource]} ${soft >> 10n}`;
}

/** Text for the start of a script, which gives its shell the user's limit on open files. */
export function userLimitsScript(): string {
  return userOpenFiles ? `ulimit -Sn ${userOpenFiles.soft}; ` : "";
}
