// The journal has a run record for each coordinator of an elastic run: its term. To the user they are one run for as
// long as some process stays in it, so here they are joined, with one list of hosts.
import { describeStop } from "../../engine/coordinator/wording.ts";
import { processKey } from "../../engine/protocol/elastic.ts";
import type { HostRecord, JoinRecord, LeaveRecord } from "../../engine/state/journal-records.ts";

/** The time that one process spent in an elastic run. */
export interface Stay {
  readonly host: HostRecord;
  readonly pid: number;
  readonly jobId: string | undefined;
  readonly joined: number;
  /** When its time limit makes it leave. */
  readonly deadline: number | undefined;
  isCoordinator: boolean;
  /** Both are undefined if it stayed to the end of the run, or is still there. */
  left?: number;
  cause?: string;
}

export interface Term {
  readonly start: number;
  readonly hosts: readonly HostRecord[];
  readonly changes: readonly (JoinRecord | LeaveRecord)[];
  readonly stopReason: Parameters<typeof describeStop>[0] | undefined;
}

/** Whether its coordinator took over a run that was going on, as opposed to resuming one. */
export function isTakeover({ changes }: Term): boolean {
  return changes.some((change) => "host" in change && change.continues);
}

export class ElasticRoster {
  readonly hosts: HostRecord[] = [];
  /** By the host's place in `hosts`. Private hosts have none. */
  readonly stays: Map<number, Stay> = new Map();
  /** By process key, the hosts that have not left. */
  private readonly present = new Map<string, number>();
  /** Those of them that have not joined the latest term, with the start of the first term that they missed. */
  private readonly absentSince = new Map<string, number>();
  private last: Term | undefined;

  /** Returns, for each of the term's hosts, its place in `hosts`. */
  add(term: Term): number[] {
    for (const key of this.present.keys()) if (!this.absentSince.has(key)) this.absentSince.set(key, term.start);
    const places = term.hosts.map((host) => {
      const known = this.hosts.findIndex(({ name, isPrivate }) => isPrivate && name === host.name);
      return known >= 0 ? known : this.hosts.push(host) - 1;
    });
    const coordinator = this.present.entries().find(([, place]) => this.stays.get(place)!.isCoordinator);
    for (const change of term.changes) {
      if ("host" in change) places[change.index] = this.join(change);
      else this.leave(processKey(change.process), change.time, change.cause);
    }
    // A coordinator that dies cannot write that it has left.
    if (coordinator && this.absentSince.has(coordinator[0])) {
      const reason = this.last!.stopReason;
      this.leave(coordinator[0], term.start, reason ? describeStop(reason) : "lost");
    }
    this.last = term;
    return places;
  }

  /** For when the run is over: the processes that never found its last coordinator were gone by then. */
  dropAbsent(): void {
    for (const [key, since] of this.absentSince) this.leave(key, since, "lost");
  }

  private join({ time, host, process, deadline, isCoordinator }: JoinRecord): number {
    const key = processKey(process), { pid, jobId } = process;
    this.absentSince.delete(key);
    if (!this.present.has(key)) {
      this.present.set(key, this.hosts.length);
      const stay = { host, pid, jobId: jobId ?? undefined, joined: time, deadline: deadline ?? undefined };
      this.stays.set(this.hosts.push(host) - 1, { ...stay, isCoordinator });
    }
    this.stays.get(this.present.get(key)!)!.isCoordinator = isCoordinator;
    return this.present.get(key)!;
  }

  private leave(key: string, time: number, cause: string): void {
    const stay = this.stays.get(this.present.get(key) ?? -1);
    if (stay) Object.assign(stay, { left: this.absentSince.get(key) ?? time, cause, isCoordinator: false });
    this.present.delete(key);
    this.absentSince.delete(key);
  }
}
