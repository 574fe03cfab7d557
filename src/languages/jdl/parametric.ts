// Parametric jobs, in gLite's dialect and in DIRAC's. Nodes are made on demand from the one text.
import { scalarText } from "../classad/printer.ts";
import { quoted, refuse } from "../classad/source.ts";
import type { Attribute, Scope } from "../classad/syntax.ts";
import { wrapInteger } from "../classad/value.ts";
import { Describer } from "./describer.ts";
import { type Expansion, NO_EDGES } from "./expansion.ts";
import type { JobDescription } from "./job.ts";
import { integerOf, isCount, labelOf, type Leaf, numberOf } from "./leaf.ts";
import { checkNodeCount } from "./limits.ts";
import type { Loading } from "./loading.ts";
import { AttributeReader } from "./reader.ts";
import { warnOfMistakes } from "./mistakes.ts";
import { readJobTypes } from "./types.ts";

interface ParameterSeries {
  readonly count: number;
  value(index: number): string;
}

const LARGEST = Number.MAX_SAFE_INTEGER;

function checkCount(count: number, parameters: Attribute): number {
  if (count < 1) refuse(parameters, "Parameters gives no values", "check it against ParameterStart");
  checkNodeCount(count, parameters);
  return count;
}

function listed(values: string[], parameters: Attribute): ParameterSeries {
  return { count: checkCount(values.length, parameters), value: (index) => values[index]! };
}

function gliteSeries(reader: AttributeReader, leaves: Leaf[], parameters: Attribute): ParameterSeries {
  const step = reader.integer("parameterstep", 1, LARGEST) ?? 1;
  const start = reader.integer("parameterstart", isCount(leaves) ? -LARGEST : 0, LARGEST) ?? 0;
  if (isCount(leaves)) {
    const count = Math.ceil((integerOf(leaves[0]!, -LARGEST, LARGEST) - start) / step);
    return { count: checkCount(count, parameters), value: (index) => String(start + index * step) };
  }
  const values = new Set<string>();
  for (const [position, leaf] of leaves.entries()) {
    const value = labelOf(leaf);
    if (position < start || (position - start) % step !== 0) continue;
    if (values.has(value)) refuse(leaf.place, `the parameter value ${quoted(value)} is repeated`);
    values.add(value);
  }
  return listed([...values], parameters);
}

function diracSeries(reader: AttributeReader, leaves: Leaf[], parameters: Attribute): ParameterSeries {
  if (!isCount(leaves)) return listed(leaves.map(labelOf), parameters);
  const count = checkCount(integerOf(leaves[0]!, 0, LARGEST), parameters);
  const number = (key: string, otherwise: bigint): bigint | number => {
    const leaf = reader.single(key);
    return leaf ? numberOf(leaf) : otherwise;
  };
  const [factor, step] = [number("parameterfactor", 1n), number("parameterstep", 0n)];
  const values = [number("parameterstart", 1n)];
  while (values.length < count) {
    const last = values.at(-1)!;
    const exact = typeof last === "bigint" && typeof factor === "bigint" && typeof step === "bigint";
    const next = exact ? last * factor + step : Number(last) * Number(factor) + Number(step);
    if (typeof next === "bigint" ? wrapInteger(next) !== next : !Number.isFinite(next)) {
      refuse(
        parameters,
        `the values outgrow 64 bits after the first ${values.length}`,
        "lower Parameters or ParameterFactor",
      );
    }
    values.push(next);
  }
  return { count, value: (index) => scalarText(values[index]) };
}

/** `scope` is the job as its nodes see it. */
export function expandParametric(loading: Loading, top: AttributeReader, scope: Scope): Expansion {
  const types = readJobTypes(top);
  const isGlite = types.includes("Parametric");
  const parameters = top.attribute("parameters") ??
    refuse(top.placeOf("jobtype"), "a Parametric job needs Parameters", "give an upper bound or a list of values");
  const barred = types.find((type) => type === "Interactive" || type === "Partitionable");
  if (barred) refuse(parameters, `a job with Parameters cannot be ${barred}`);
  const factor = top.attribute("parameterfactor");
  if (isGlite && factor) loading.warn(factor, `${factor.name} has no effect with JobType Parametric`);
  const leaves = top.leaves("parameters");
  const series = (isGlite ? gliteSeries : diracSeries)(top, leaves, parameters);
  const width = String(series.count - 1).length;
  const nodeName = (index: number): string => `Node_${isGlite ? series.value(index) : index}`;
  const describer = new Describer(loading);

  const node = (index: number, id?: string): JobDescription => {
    const [value, name] = [series.value(index), nodeName(index)];
    const fill = (mark: string): string => {
      return mark === "%n" ? String(index).padStart(width, "0") : mark === "%j" ? id ?? name : value;
    };
    const rewrite = (text: string): string => text.replace(isGlite ? /_PARAM_/g : /%[snj]/g, fill);
    const job = describer.describe(new AttributeReader(loading, scope, { index, rewrite }), name);
    return Object.assign(job, { environment: [{ name: "ParameterValue", value, expand: false }, ...job.environment] });
  };

  const [first, last] = [node(0), node(series.count - 1)];
  warnOfMistakes(first, top, loading);
  if (!loading.files.sealed && (describer.needsEveryNode || !isCount(leaves))) {
    for (let index = 1; index < series.count - 1; index++) node(index);
  }
  const sameInputs = first.inputs === last.inputs;
  return { kind: "parametric", nodeCount: series.count, edges: NO_EDGES, nodeName, node, sameInputs };
}
