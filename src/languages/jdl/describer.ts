// Puts a job description together. A part that does not depend on the node is read once and shared by all.
import type { Scope } from "../classad/value.ts";
import * as read from "./fields.ts";
import type { JobDescription } from "./job.ts";
import { STEPS_PER_NODE } from "./limits.ts";
import type { Loading } from "./loading.ts";
import type { AttributeReader, Trace } from "./reader.ts";
import { type FindProducer, readInputs, readOutputs } from "./sandbox.ts";
import { readJobTypes } from "./types.ts";

export interface DescriberOptions {
  readonly findProducer?: FindProducer;
  readonly defaultSteps?: number;
}

interface DescriptionField {
  read(reader: AttributeReader): Partial<JobDescription>;
  /** Its strings must be more than text: a number, a type or a file that exists. */
  readonly picky?: boolean;
  last?: { readonly part: Partial<JobDescription>; readonly scope: Scope; readonly trace: Trace };
}

function fieldsOf(loading: Loading, { findProducer, defaultSteps }: DescriberOptions): DescriptionField[] {
  const types = (reader: AttributeReader): Partial<JobDescription> => {
    const types = readJobTypes(reader);
    return { mpi: types.includes("MPICH"), interactive: types.includes("Interactive") };
  };
  return [
    { read: types, picky: true },
    { read: (reader) => ({ executable: read.readExecutable(reader) }) },
    { read: (reader) => ({ arguments: reader.text("arguments") ?? "" }) },
    { read: (reader) => ({ prologue: read.readProgram(reader, "prologue") }) },
    { read: (reader) => ({ epilogue: read.readProgram(reader, "epilogue") }) },
    { read: (reader) => read.readStreams(reader, loading) },
    { read: (reader) => ({ environment: read.readEnvironment(reader) }) },
    {
      read: (reader) => ({ inputs: readInputs(reader, loading, findProducer) }),
      picky: loading.settings.options.requireFiles !== false,
    },
    { read: (reader) => readOutputs(reader, loading) },
    { read: (reader) => ({ resources: read.readResources(reader) }), picky: true },
    { read: (reader) => ({ placement: read.readPlacement(reader, loading) }) },
    { read: read.readRetries, picky: true },
    { read: (reader) => ({ expiryTime: reader.integer("expirytime", 0, Number.MAX_SAFE_INTEGER) }), picky: true },
    { read: (reader) => ({ labels: read.readLabels(reader) }) },
    { read: (reader) => ({ checkpoint: read.readCheckpoint(reader, defaultSteps) }), picky: true },
  ];
}

function holdsIn(scope: Scope, last: NonNullable<DescriptionField["last"]>): boolean {
  if (last.scope === scope) return true;
  if (last.trace.lookedUp) return false;
  for (const [key, attribute] of last.trace.attributes) if (scope.get(key) !== attribute) return false;
  return true;
}

export class Describer {
  /** Set once a node was seen whose validity says nothing about the same text with another number in it. */
  needsEveryNode = false;
  private readonly fields: DescriptionField[];

  constructor(private readonly loading: Loading, options: DescriberOptions = {}) {
    this.fields = fieldsOf(loading, options);
  }

  describe(reader: AttributeReader, name: string): JobDescription {
    this.loading.allowance += STEPS_PER_NODE;
    const job = { name };
    for (const field of this.fields) {
      const { last } = field;
      Object.assign(job, last && holdsIn(reader.scope, last) ? last.part : this.readAfresh(field, reader));
    }
    return job as JobDescription;
  }

  private readAfresh(field: DescriptionField, reader: AttributeReader): Partial<JobDescription> {
    const trace: Trace = { attributes: new Map(), lookedUp: false, varies: false, computed: false };
    reader.trace = trace;
    const part = field.read(reader);
    reader.trace = undefined;
    if (!trace.varies) field.last = { part, scope: reader.scope, trace };
    else if (field.picky || trace.computed) this.needsEveryNode = true;
    return part;
  }
}
