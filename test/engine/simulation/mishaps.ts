// What goes wrong in one run.
import type { World } from "./world.ts";

const INCIDENTS = ["kill", "signal", "signal-twice", "rank-signal", "rank-death", "rank-freeze", "cancel"] as const;

export interface Incident {
  readonly kind: typeof INCIDENTS[number];
  /** Counted in the simulator's actions and not in seconds, so that incidents fall where things happen. */
  readonly atAction: number;
}

export interface Mishaps {
  readonly incidents: readonly Incident[];
  readonly diesAtChange: number;
  readonly fullAtChange: number;
  readonly fullPaths: string;
  /** The odds that a batch of writes is held up, for up to five minutes. */
  readonly stallOdds: number;
  /** The index of a host on which every task fails, or -1. */
  readonly brokenHost: number;
  readonly wallTime: number;
  readonly maxFailures: number;
  /** The machine goes down after the run. */
  readonly losesPower: boolean;
}

export const CALM: Mishaps = {
  incidents: [],
  diesAtChange: Infinity,
  fullAtChange: Infinity,
  fullPaths: "",
  stallOdds: 0,
  brokenHost: -1,
  wallTime: Infinity,
  maxFailures: 0,
  losesPower: false,
};

export function randomMishaps({ random, scenario: { tasks, layout, taskSeconds } }: World): Mishaps {
  const change = (odds: number): number => random.chance(odds) ? random.integer(0, 10 + 2 * tasks.length) : Infinity;
  return {
    incidents: Array.from(
      { length: random.pick([0, 1, 1, 2, 4]) },
      () => ({ kind: random.pick(INCIDENTS), atAction: random.integer(0, 30 + 5 * tasks.length) }),
    ),
    diesAtChange: change(0.4),
    fullAtChange: change(0.2),
    fullPaths: random.pick(["", ".journal", "/work/", "/out/"]),
    stallOdds: random.pick([0, 0, 0, 0.03]),
    brokenHost: random.chance(0.1) ? random.pick(layout.hosts).index : -1,
    wallTime: random.chance(0.1) ? taskSeconds * random.magnitude(1, 100) : Infinity,
    maxFailures: random.chance(0.1) ? random.integer(1, 3) : 0,
    losesPower: random.chance(0.5),
  };
}
