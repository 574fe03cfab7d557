// The ways to get a plan. Each throws a Refusal that reads `file:line:column: message`.
import { basename, parse as parsePath, resolve } from "node:path";
import process from "node:process";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { formatSize } from "../../base/units.ts";
import { type Attributes, recordOf } from "../classad/data.ts";
import { printExpression } from "../classad/printer.ts";
import { refuse } from "../classad/source.ts";
import { Scope } from "../classad/syntax.ts";
import type { Use } from "./attributes.ts";
import { currentLabel, parseCheckpoint } from "./checkpoint.ts";
import { expandCollection, expandDag, expandFolder, inheritance } from "./dag.ts";
import { Describer } from "./describer.ts";
import { type Expansion, NO_EDGES } from "./expansion.ts";
import { readLabels } from "./fields.ts";
import { Files } from "./files.ts";
import type { JobDescription, JobPlan, LoadOptions, PlanSnapshot } from "./job.ts";
import { Loading, type LoadSettings } from "./loading.ts";
import { expandParametric } from "./parametric.ts";
import { expandPartitionable } from "./partition.ts";
import { AttributeReader } from "./reader.ts";
import { warnOfMistakes } from "./mistakes.ts";
import { readJobTypes, readType } from "./types.ts";

const SNAPSHOT_VERSION = 1;
const LARGE_SANDBOX_MEGABYTES = 100;
const COMMAND_SOURCE = "command line";

type Controls = Pick<JobPlan, "labels" | "maxRunningNodes" | "collocate">;

export function loadJdl(path: string, options: LoadOptions = {}): JobPlan {
  const files = new Files({ sources: {}, found: {}, inputBytes: 0 }, false);
  return plan(new Loading(newSettings(path, options, false), files));
}

export function restorePlan(snapshot: PlanSnapshot): JobPlan {
  const { version, path, options, time, seed, command } = snapshot;
  if (!(version <= SNAPSHOT_VERSION)) {
    throw new DroverError(`this job was stored in format ${version} by a newer drover; use that one to read it`);
  }
  return plan(new Loading({ path, options, time, seed, command }, new Files(snapshot, true)));
}

/**
 * A job that runs `argv` word for word. `attributes` are further JDL attributes, as in
 * `{ CpuNumber: 4, InputSandbox: ["a.dat"], Requirements: { $expression: "other.FreeCPUs > 2" } }`.
 */
export function planCommand(argv: readonly string[], attributes: Attributes = {}, options: LoadOptions = {}): JobPlan {
  const [program, ...words] = argv;
  if (!program) throw new Refusal("there is no command to run");
  const text = printExpression(
    recordOf({ Executable: program, Arguments: words.map(shellQuote).join(" "), ...attributes }),
  );
  const settings = newSettings(COMMAND_SOURCE, options, true);
  const sources = { [resolve(settings.options.cwd, COMMAND_SOURCE)]: text };
  try {
    return plan(new Loading(settings, new Files({ sources, found: {}, inputBytes: 0 }, false)));
  } catch (error) {
    // The text was generated from the command line, so a line and column would mean nothing to the user.
    throw error instanceof Refusal ? new Refusal(error.message.replace(/^command line:\d+:\d+: /, "")) : error;
  }
}

function newSettings(path: string, options: LoadOptions, command: boolean): LoadSettings {
  const cwd = resolve(options.cwd ?? process.cwd());
  const [time, seed] = [Date.now() / 1000, Math.random() * 2 ** 32].map(Math.floor);
  return { path, options: { ...options, cwd }, time: time!, seed: seed!, command };
}

function plan(loading: Loading): JobPlan {
  const { settings, files } = loading;
  const { sameInputs, ...expansion } = expand(loading);
  if (settings.options.checkpoint && expansion.kind !== "job") {
    throw new Refusal(`${settings.path}: --chkpt resumes one Checkpointable job, not a job with nodes`);
  }
  loading.finish();
  const warnings = [...loading.warnings];
  const megabytes = files.inputBytes / 2 ** 20;
  if (megabytes > LARGE_SANDBOX_MEGABYTES) {
    const advice = "sandboxes are copied for every job, so large data is better kept on the site";
    warnings.push(`${settings.path}: the input files come to ${formatSize(megabytes)}; ${advice}`);
  }
  const inputFiles = (): string[] => {
    const paths = new Set<string>();
    for (let index = 0, last; index < (sameInputs ? 1 : expansion.nodeCount); index++) {
      const { inputs } = expansion.node(index);
      if (inputs !== last) { for (const input of inputs) if (input.kind === "file") paths.add(input.path); }
      last = inputs;
    }
    return [...paths];
  };
  const snapshot = (): PlanSnapshot => ({ version: SNAPSHOT_VERSION, ...settings, ...files.recorded });
  return { ...expansion, notices: [...loading.notices.values()], warnings, inputFiles, snapshot };
}

function expand(loading: Loading): Expansion & Controls {
  const { path, options } = loading.settings;
  if (options.collection) {
    return { ...trying(`read ${path}`, () => expandFolder(loading, path), Refusal), labels: {}, collocate: false };
  }
  const top = new AttributeReader(loading, new Scope(loading.parse(path)));
  const { record } = top.scope;
  const type = readType(top);
  const jobTypes = readJobTypes(top);
  const uses: Use[] = type !== "Job" || jobTypes.includes("Checkpointable") ? ["job", "steps"] : ["job"];
  const composite = (more: Use[], expandNodes: () => Expansion): Expansion & Controls => {
    loading.checkAttributes(record, [...uses, "composite", ...more]);
    return { ...readControls(top), ...expandNodes() };
  };
  if (type !== "Job") return composite(["dag"], () => (type === "DAG" ? expandDag : expandCollection)(loading, top));
  if (jobTypes.includes("Parametric") || top.attribute("parameters")) {
    return composite(["parametric"], () => expandParametric(loading, top, asNode(top.scope)));
  }
  if (jobTypes.includes("Partitionable")) {
    const node = top.within(asNode(top.scope));
    return composite(["steps", "partitionable"], () => expandPartitionable(loading, node, describe(loading, node)));
  }
  loading.checkAttributes(record, uses);
  const job = resumed(loading, top, describe(loading, top));
  const { labels } = job;
  return {
    kind: "job",
    nodeCount: 1,
    edges: NO_EDGES,
    nodeName: () => job.name,
    node: () => job,
    labels,
    collocate: false,
  };
}

/** The top record as a scope for its nodes, in which the DefaultNode retry counts override its own. */
function asNode(top: Scope): Scope {
  const attributes = new Map(top.record.attributes);
  for (const key of ["retrycount", "shallowretrycount"]) {
    const attribute = inheritance(top)(key);
    if (attribute) attributes.set(key, attribute);
  }
  return new Scope({ ...top.record, attributes });
}

function readControls(top: AttributeReader): Controls {
  // Nodes may override these, but a bad value is refused all the same.
  top.integer("defaultnoderetrycount", 0);
  top.integer("defaultnodeshallowretrycount", -1);
  return {
    labels: readLabels(top),
    maxRunningNodes: top.integer("max_running_nodes", 1) ?? top.integer("max_nodes_running", 1),
    collocate: top.boolean("nodescollocation"),
  };
}

function describe(loading: Loading, reader: AttributeReader): JobDescription {
  const { path, command } = loading.settings;
  const name = command ? basename(reader.text("executable") ?? "") : parsePath(path).name;
  const job = new Describer(loading).describe(reader, name);
  warnOfMistakes(job, reader, loading);
  return job;
}

function resumed(loading: Loading, top: AttributeReader, job: JobDescription): JobDescription {
  const path = loading.settings.options.checkpoint;
  if (path === undefined) return job;
  if (!job.checkpoint) refuse(top.placeOf("jobtype"), "--chkpt needs a job whose JobType is Checkpointable");
  const state = parseCheckpoint(loading.read(path).text, path);
  if (JSON.stringify(state.jobSteps) !== JSON.stringify(job.checkpoint.jobSteps)) {
    refuse(top.placeOf("jobsteps"), `JobSteps differs from that of the state in ${path}`);
  }
  if (currentLabel(state) === undefined) loading.warn(top.placeOf("jobsteps"), `the state in ${path} has no step left`);
  return { ...job, checkpoint: state };
}
