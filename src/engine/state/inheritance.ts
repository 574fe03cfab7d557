// Reads from the journal what a new coordinator of an elastic run must know of the earlier ones.
import { ExitCode } from "../../base/errors.ts";
import { livenessOf } from "../../system/lock/holder.ts";
import type { Inheritance, Setback } from "../coordinator/takeover.ts";
import { noteGarbage } from "../graph/garbage.ts";
import { type ProcessIdentity, processKey } from "../protocol/elastic.ts";
import { OUTCOMES } from "../protocol/messages.ts";
import { farewellFor } from "../run/exit-code.ts";
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { DONE_OUTCOME, Frame } from "./journal-records.ts";

/** A worker that has lost its coordinator finds another or takes over within seconds, so by now none is left. */
const FORGOTTEN_SECONDS = 900;

/** False for a process on another machine, which cannot be looked up. */
export function isDeadHere(process: ProcessIdentity): boolean {
  return livenessOf({ ...process, heartbeat: 0 }, Infinity) === "dead";
}

/** Call before the new term is in the journal. `isDead` is for processes that can be looked up on this machine. */
export function readInheritance(
  disk: Disk,
  path: string,
  now: number,
  isDead: (process: ProcessIdentity) => boolean,
): Inheritance {
  const processes = new Map<string, ProcessIdentity>();
  const running = new Map<string, string>();
  let setbacks: Setback[] = [];
  /** How many of the setbacks are from before the term that is being read, and whether it has taken them over. */
  let earlierSetbacks = 0, continues: boolean | undefined;
  const endTerm = (): void => {
    if (continues === false) setbacks = setbacks.slice(earlierSetbacks);
    [earlierSetbacks, continues] = [setbacks.length, undefined];
  };
  /** For the term that is being read. */
  let keysByHost: string[] = [], coordinator: string | undefined, endedAt: number | undefined;
  const forgetAll = (): void => [processes, running].forEach((map) => map.clear());
  scanJournal(disk, path, {
    [Frame.run]: ({ isFresh, isElastic }) => {
      if (coordinator !== undefined) processes.delete(coordinator);
      [keysByHost, coordinator, endedAt] = [[], undefined, undefined];
      if (!isElastic || isFresh) {
        forgetAll();
        setbacks = [];
      }
      endTerm();
    },
    [Frame.joined]: (record) => {
      const { index, process, isCoordinator } = record;
      continues ||= record.continues;
      processes.set(keysByHost[index] = processKey(process), process);
      if (isCoordinator) coordinator = keysByHost[index];
    },
    [Frame.left]: ({ process }) => processes.delete(processKey(process)),
    [Frame.starts]: (rows) => {
      for (const [id, , host] of rows) if (keysByHost[host]) running.set(id, keysByHost[host]);
    },
    [Frame.attempts]: (rows) => {
      for (const row of rows) {
        noteGarbage();
        if (running.size > 0) running.delete(row[0]);
        if (row[7] === DONE_OUTCOME) continue;
        setbacks.push({ id: row[0], start: row[4], outcome: OUTCOMES[row[7]]!, isFinalFailure: row[9] });
      }
    },
    [Frame.end]: ({ time, summary }) => {
      // After a hand-over the coordinator's own process is either gone or still a worker like any other.
      [coordinator, endedAt] = [undefined, time];
      const farewell = farewellFor(summary);
      if (farewell) forgetAll();
      // All who were there have left, so whoever goes on has come to try the failed tasks again.
      if (farewell && farewell.exitCode !== ExitCode.ok) [setbacks, earlierSetbacks] = [[], 0];
    },
  }, { checksAll: false });
  endTerm();
  if (endedAt !== undefined && now - endedAt > FORGOTTEN_SECONDS) forgetAll();
  for (const [key, process] of processes) if (key === coordinator || isDead(process)) processes.delete(key);
  const lost = running.keys().filter((id) => running.get(id) === coordinator).toArray();
  return { processes, running, lost, hasCrashed: coordinator !== undefined, setbacks };
}
