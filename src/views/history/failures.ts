// What failed, grouped by cause so that a million failures make a few lines.
import { counted } from "../../base/units.ts";
import { describeAttempt } from "./phrases.ts";
import { hostNameOf, type PastAttempt } from "./runs.ts";
import type { Snapshot } from "./snapshot.ts";

export interface Cause {
  readonly program: string;
  readonly cause: string;
  count: number;
  readonly hosts: Set<string>;
  readonly examples: PastAttempt[];
}

export interface Failures {
  /** The commonest first. */
  readonly causes: Cause[];
  /** One example of each cause comes before a second example of any. */
  readonly examples: PastAttempt[];
}

/** A cause may contain its task's id, so without a limit there could be one for every failure. */
const MOST_CAUSES = 1000;
const HOSTS_NAMED = 3;

/** A few hosts are named, since failures on only those suggest that the hosts are at fault. */
export function describeHosts({ hosts }: Cause): string {
  return hosts.size <= HOSTS_NAMED ? [...hosts].join(", ") : counted(hosts.size, "host");
}

/** `mostAlike` limits the examples of one cause, once there are too many failures to show them all. */
export function readFailures(snapshot: Snapshot, mostExamples: number, mostAlike: number = mostExamples): Failures {
  const mostOfCause = snapshot.counts.failed > mostExamples ? mostAlike : mostExamples;
  const groups = new Map<string, Cause>();
  snapshot.eachFailure((attempt, _, run) => {
    let [program, cause] = [attempt.program, describeAttempt(attempt)];
    if (groups.size >= MOST_CAUSES && !groups.has(`${program}\0${cause}`)) [program, cause] = ["", "other causes"];
    let group = groups.get(`${program}\0${cause}`);
    if (!group) {
      groups.set(`${program}\0${cause}`, group = { program, cause, count: 0, hosts: new Set(), examples: [] });
    }
    group.hosts.add(hostNameOf(run, attempt) || "no host");
    if (++group.count <= mostOfCause) group.examples.push(attempt);
  });
  const causes = [...groups.values()].sort((left, right) => right.count - left.count);
  const turns = causes.flatMap(({ examples }) => examples.map((attempt, turn) => ({ attempt, turn })));
  const examples = turns.sort((left, right) => left.turn - right.turn).slice(0, mostExamples);
  return { causes, examples: examples.map(({ attempt }) => attempt) };
}
