import { readFileSync } from "node:fs";

/** Undefined if the process is gone or is a zombie. `started` tells it from a later one with the same pid. */
export function liveProcess(pid: number): { group: number; started: string } | undefined {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ").at(-1)!.split(" ");
    return fields[0] === "Z" ? undefined : { group: Number(fields[2]), started: fields[19]! };
  } catch {
    return undefined;
  }
}
