// A checkpoint state and its ClassAd text form.
import { parseRecord } from "../classad/parser.ts";
import { printName, printScalar, scalarText } from "../classad/printer.ts";
import { refuse, SourceText } from "../classad/source.ts";
import { Scope } from "../classad/syntax.ts";
import type { CheckpointState } from "./job.ts";
import { integerOf, isCount, labelOf } from "./leaf.ts";
import { STEPS_PER_FILE } from "./limits.ts";
import { AttributeReader, type ReadContext } from "./reader.ts";

type Steps = CheckpointState["jobSteps"];

export function stepCount(steps: Steps): number {
  return typeof steps === "number" ? steps : steps.length;
}

/** The current step's label or number, unless no step is left. */
export function currentLabel({ jobSteps, currentStep }: CheckpointState): string | undefined {
  if (currentStep >= stepCount(jobSteps)) return undefined;
  return typeof jobSteps === "number" ? String(currentStep) : jobSteps[currentStep];
}

export function readSteps(reader: AttributeReader): Steps | undefined {
  const attribute = reader.attribute("jobsteps");
  if (!attribute) return undefined;
  const leaves = reader.leaves("jobsteps");
  if (leaves.length === 0) refuse(attribute, "JobSteps is empty", "give a count or a list of labels");
  return isCount(leaves) ? integerOf(leaves[0]!, 1) : leaves.map(labelOf);
}

export function parseCheckpoint(text: string, fileName: string): CheckpointState {
  let stepsLeft = STEPS_PER_FILE;
  const context: ReadContext = {
    time: 0,
    seed: 0,
    spend: (steps, place) => (stepsLeft -= steps) < 0 && refuse(place, "this state takes too many steps to evaluate"),
  };
  const reader = new AttributeReader(context, new Scope(parseRecord(new SourceText(fileName, text))));
  const missing = (name: string): never => {
    return refuse(
      reader.scope.record,
      `this is not a saved state: it has no ${name}`,
      "`status --chkpt ID` prints one",
    );
  };
  const jobSteps = readSteps(reader) ?? missing("JobSteps");
  const currentStep = reader.integer("currentstep", 0, stepCount(jobSteps)) ?? missing("CurrentStep");
  const data = reader.record("userdata");
  const userData = [...data?.record.attributes ?? []].map(([key, { name }]) => {
    const leaves = reader.within(data!).leaves(key);
    return {
      name,
      values: leaves.map((leaf) => typeof leaf.value === "boolean" ? scalarText(leaf.value) : labelOf(leaf)),
    };
  });
  return { stateId: reader.text("stateid") ?? "", jobSteps, currentStep, userData };
}

export function printCheckpoint({ stateId, jobSteps, currentStep, userData }: CheckpointState): string {
  // Quotes are left off only where the number reads back as the same text.
  const one = (text: string): string => /^(?:0|-?[1-9]\d{0,17})$/.test(text) ? text : printScalar(text);
  const list = (texts: readonly string[]): string => `{${texts.map(one).join(", ")}}`;
  const entries = userData.map(({ name, values }) => {
    return `${printName(name)} = ${values.length === 1 ? one(values[0]!) : list(values)}`;
  });
  return [
    "[",
    `  StateId = ${printScalar(stateId)};`,
    `  JobSteps = ${typeof jobSteps === "number" ? jobSteps : list(jobSteps)};`,
    `  CurrentStep = ${currentStep};`,
    `  UserData = [${entries.map((entry) => ` ${entry}`).join(";")} ];`,
    "]",
  ].join("\n");
}
