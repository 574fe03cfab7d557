// Bounds on what one file may expand to. Those on its text and expressions are in classad/limits.ts.
import { formatCount } from "../../base/units.ts";
import { refuse, type SourcePlace } from "../classad/source.ts";

export const MAX_NODES = 1_000_000;
export const MAX_EDGES = 10_000_000;
export const MAX_WARNINGS = 100;
/** Evaluation steps for a whole file, so that many costly nodes cannot add up to a hang. */
export const STEPS_PER_FILE = 20_000_000;
export const STEPS_PER_NODE = 500;

export function checkNodeCount(count: number, place: SourcePlace): void {
  if (count <= MAX_NODES) return;
  refuse(place, `this makes ${formatCount(count)} nodes, and the limit is ${formatCount(MAX_NODES)}`, "split the job");
}
