// Puts a job description together. A part that does not depend on the node is read once and shared by all.
import type { Scope } from "../classad/syntax.ts";
import * as read from "./fields.ts";
import type { JobDescription } from "./job.ts";
import { STEPS_PER_NODE } from "./limits.ts";
import type { Loading } from "./loading.ts";
import type { AttributeReader, ReadDependencies } from "./reader.ts";
import { type FindProducer, readInputs, readOutputs } from "./sandbox.ts";
import { readJobTypes } from "./types.ts";

export interface DescriberOptions {
  readonly findProducer?: FindProducer;
  readonly defaultSteps?: number;
}

interface DescriptionField {
  read(reader: AttributeReader): Partial<JobDescription>;
  /** Its strings must be numbers, job types or existing files, so a parameter in one can make a node invalid. */
  readonly validatesStrings?: boolean;
  last?: { readonly part: Partial<JobDescription>; readonly scope: Scope; readonly trace: ReadDependencies };
}

function fieldsOf(loading: Loading, { findProducer, defaultSteps }: DescriberOptions): DescriptionField[] {
  const types = (reader: AttributeReader): Partial<JobDescription> => {
    const types = readJobTypes(reader);
    return { mpi: types.includes("MPICH"), interactive: types.includes("Interactive") };
  };
  return [
    { read: types, validatesStrings: true },
    { read: (reader) => ({ executable: read.readExecutable(reader) }) },
    { read: (reader) => ({ arguments: reader.text("arguments") ?? "" }) },
    { read: (reader) => ({ prologue: read.readProgram(reader, "prologue") }) },
    { read: (reader) => ({ epilogue: read.readProgram(reader, "epilogue") }) },
    { read: (reader) => read.readStreams(reader, loading) },
    { read: (reader) => ({ environment: read.readEnvironment(reader) }) },
    {
      read: (reader) => ({ inputs: readInputs(reader, loading, findProducer) }),
      validatesStrings: loading.settings.options.requireFiles !== false,
    },
    { read: (reader) => readOutputs(reader, loading) },
    { read: (reader) => ({ resources: read.readResources(reader) }), validatesStrings: true },
    { read: (reader) => ({ placement: read.readPlacement(reader, loading) }) },
    { read: read.readRetries, validatesStrings: true },
    {
      read: (reader) => ({ expiryTime: reader.integer("expirytime", 0, Number.MAX_SAFE_INTEGER) }),
      validatesStrings: true,
    },
    { read: (reader) => ({ labels: read.readLabels(reader) }) },
    { read: (reader) => ({ checkpoint: read.readCheckpoint(reader, defaultSteps) }), validatesStrings: true },
  ];
}

function isValidIn(scope: Scope, last: NonNullable<DescriptionField["last"]>): boolean {
  if (last.scope === scope) return true;
  if (last.trace.lookedUp) return false;
  for (const [key, attribute] of last.trace.attributes) if (scope.get(key) !== attribute) return false;
  return true;
}

export class Describer {
  /** Set if validity depends on the parameter's value, so that checking a sample of the nodes is not enough. */
  needsEveryNode = false;
  private readonly fields: DescriptionField[];

  constructor(private readonly loading: Loading, options: DescriberOptions = {}) {
    this.fields = fieldsOf(loading, options);
  }

  describe(reader: AttributeReader, name: string): JobDescription {
    this.loading.stepsLeft += STEPS_PER_NODE;
    const job = { name };
    for (const field of this.fields) {
      const { last } = field;
      Object.assign(job, last && isValidIn(reader.scope, last) ? last.part : this.readAndCache(field, reader));
    }
    return job as JobDescription;
  }

  private readAndCache(field: DescriptionField, reader: AttributeReader): Partial<JobDescription> {
    const trace: ReadDependencies = { attributes: new Map(), lookedUp: false, varies: false, computed: false };
    reader.trace = trace;
    const part = field.read(reader);
    reader.trace = undefined;
    if (!trace.varies) field.last = { part, scope: reader.scope, trace };
    else if (field.validatesStrings || trace.computed) this.needsEveryNode = true;
    return part;
  }
}
