// Type and JobType.
import { quoted, refuse } from "../classad/source.ts";
import { suggestion } from "./attributes.ts";
import type { AttributeReader, PlacedString } from "./reader.ts";

const TYPES = ["Job", "DAG", "Collection"] as const;
const JOB_TYPES = ["Normal", "MPICH", "Interactive", "Checkpointable", "Partitionable", "Parametric"] as const;

export type JobType = typeof JOB_TYPES[number];

const MIXTURES = [
  "Checkpointable Interactive",
  "Checkpointable MPICH",
  "Checkpointable Parametric",
  "MPICH Parametric",
];

function oneOf<T extends string>(names: readonly T[], { text, place }: PlacedString, attribute: string): T {
  return names.find((name) => name.toLowerCase() === text.toLowerCase()) ??
    refuse(place, `there is no ${attribute} ${quoted(text)}`, suggestion(text, names) ?? `use ${names.join(", ")}`);
}

export function readType(reader: AttributeReader): typeof TYPES[number] {
  const entry = reader.entry("type");
  return entry ? oneOf(TYPES, entry, "Type") : "Job";
}

/** Without Normal, which adds nothing. */
export function readJobTypes(reader: AttributeReader): JobType[] {
  const types: JobType[] = [];
  for (const entry of reader.entries("jobtype")) {
    const type = entry.text.toLowerCase() === "user" ? "Normal" : oneOf(JOB_TYPES, entry, "JobType");
    if (type === "Normal" || types.includes(type)) continue;
    const clash = types.find((other) => !MIXTURES.includes([type, other].sort().join(" ")));
    if (clash) refuse(entry.place, `a job cannot be both ${clash} and ${type}`);
    types.push(type);
  }
  return types;
}

/** Refuses a node whose Type or JobType is allowed only at the top of a file. */
export function checkIsPlainNode(reader: AttributeReader, name: string): void {
  const type = readType(reader);
  if (type !== "Job") refuse(reader.placeOf("type"), `node ${quoted(name)} cannot itself be a ${type}`);
  const barred = readJobTypes(reader).find((type) => type !== "MPICH" && type !== "Checkpointable");
  if (barred) {
    refuse(reader.placeOf("jobtype"), `node ${quoted(name)} cannot be ${barred}`, "submit it as a job of its own");
  }
  const parameters = reader.attribute("parameters");
  if (parameters) refuse(parameters, `node ${quoted(name)} cannot have Parameters`, "submit it as a job of its own");
}
