// A partitionable job becomes a DAG: an optional prejob, the parts, and an optional postjob.
import { refuse } from "../classad/source.ts";
import { Scope } from "../classad/syntax.ts";
import { stepCount } from "./checkpoint.ts";
import { Describer } from "./describer.ts";
import type { Expansion } from "./expansion.ts";
import type { CheckpointState, JobDescription } from "./job.ts";
import { numberOf } from "./leaf.ts";
import { checkNodeCount } from "./limits.ts";
import type { Loading } from "./loading.ts";
import { AttributeReader } from "./reader.ts";
import { warnOfMistakes } from "./mistakes.ts";
import { checkIsPlainNode } from "./types.ts";

const DEFAULT_PARTS = 64;
const INHERITED = new Set(["requirements", "rank", "defaultrank", "environment", "retrycount", "shallowretrycount"]);

function readWeights(reader: AttributeReader, steps: number): number[] | undefined {
  const attribute = reader.attribute("stepweight");
  if (!attribute) return undefined;
  const weights = reader.leaves("stepweight").map((leaf) => {
    const weight = Number(numberOf(leaf));
    return weight > 0 ? weight : refuse(leaf.place, `a step's weight must be above 0, not ${weight}`);
  });
  if (weights.length !== steps) {
    refuse(attribute, `each step needs one weight, but JobSteps has ${steps} and StepWeight has ${weights.length}`);
  }
  return weights;
}

/** The step at which each part begins. A step goes to the part in which the middle of its weight falls. */
function partStarts(reader: AttributeReader, { jobSteps, currentStep }: CheckpointState): number[] {
  const taken = stepCount(jobSteps) - currentStep;
  const parts = Math.min(reader.integer("partitionnumber", 1) ?? DEFAULT_PARTS, taken);
  checkNodeCount(parts, reader.placeOf("partitionnumber"));
  const weights = readWeights(reader, stepCount(jobSteps))?.slice(currentStep);
  if (!weights) {
    // The same rule solved for the step, since a count may be too large to walk through.
    return Array.from(
      { length: parts },
      (_, part) => currentStep + Math.ceil((2 * taken * part - parts) / (2 * parts)),
    );
  }
  const total = weights.reduce((sum, weight) => sum + weight);
  if (!Number.isFinite(total * parts)) refuse(reader.placeOf("stepweight"), "the weights are too large to add up");
  const starts: number[] = [];
  let [before, lastPart] = [0, -1];
  for (const [offset, weight] of weights.entries()) {
    const part = Math.min(Math.floor((parts * (before + weight / 2)) / total), parts - 1);
    if (part > lastPart) starts.push(currentStep + offset);
    [before, lastPart] = [before + weight, part];
  }
  return starts;
}

function sideJob(
  loading: Loading,
  top: AttributeReader,
  name: string,
  defaultSteps: number,
): JobDescription | undefined {
  const written = top.record(name);
  if (!written) return undefined;
  const scope = new Scope(written.record, written.parent, (key) => INHERITED.has(key) ? top.scope.get(key) : undefined);
  const reader = new AttributeReader(loading, scope);
  checkIsPlainNode(reader, name);
  loading.checkAttributes(scope.record, ["job", "steps"]);
  const job = new Describer(loading, { defaultSteps }).describe(reader, name);
  warnOfMistakes(job, reader, loading);
  return job;
}

/** `whole` is the job as written, with all its steps. */
export function expandPartitionable(loading: Loading, top: AttributeReader, whole: JobDescription): Expansion {
  const state = whole.checkpoint!;
  const starts = partStarts(top, state);
  const prejob = sideJob(loading, top, "prejob", 1);
  const postjob = sideJob(loading, top, "postjob", starts.length);
  const firstPart = prejob ? 1 : 0;
  const parts = starts.map((_, part) => firstPart + part);
  const afterParts = firstPart + parts.length;
  const nodeName = (index: number): string => {
    return index < firstPart ? "prejob" : index < afterParts ? `part_${index - firstPart}` : "postjob";
  };
  const node = (index: number): JobDescription => {
    if (index < firstPart) return prejob!;
    if (index === afterParts) return { ...postjob!, parts };
    const [start, end] = [starts[index - firstPart]!, starts[index - firstPart + 1] ?? stepCount(state.jobSteps)];
    const steps = typeof state.jobSteps === "number"
      ? { jobSteps: end, currentStep: start }
      : { jobSteps: state.jobSteps.slice(start, end), currentStep: 0 };
    return { ...whole, name: nodeName(index), checkpoint: { ...state, ...steps }, valuesFrom: prejob && 0 };
  };
  const [before, after] = [prejob ? parts : [], postjob ? parts : []];
  const edges = {
    parents: Int32Array.from([...before.map(() => 0), ...after]),
    children: Int32Array.from([...before, ...after.map(() => afterParts)]),
  };
  return { kind: "partitionable", nodeCount: afterParts + (postjob ? 1 : 0), edges, nodeName, node };
}
