// The parts of a job description, each read from a few attributes.
import { scalarText } from "../classad/printer.ts";
import { quoted, refuse } from "../classad/source.ts";
import { suggestion } from "./attributes.ts";
import { readSteps, stepCount } from "./checkpoint.ts";
import type { CheckpointState, JobDescription, JobProgram, Labels, Placement, Resources, Variable } from "./job.ts";
import { labelOf } from "./leaf.ts";
import type { Loading } from "./loading.ts";
import type { AttributeReader } from "./reader.ts";
import { readJobTypes } from "./types.ts";

/** What `--ignore-requirements` drops. */
const NAMES_SITES = ["requirements", "site", "tags", "submitto", "queuename", "batchsystem"];

export function readExecutable(reader: AttributeReader): string {
  const executable = reader.text("executable");
  if (executable) return executable;
  const { attributes } = reader.scope.record;
  const typo = [...attributes].find(([key]) => key !== "executable" && suggestion(key, ["Executable"]))?.[1];
  if (typo) refuse(typo, "Executable is required", `is ${typo.name} a misspelling of it?`);
  const hint = attributes.has("nodes")
    ? 'a file with Nodes needs Type = "DAG" or "Collection"'
    : "name the program to run";
  return refuse(reader.placeOf("executable"), "Executable is required", hint);
}

export function readProgram(reader: AttributeReader, key: "prologue" | "epilogue"): JobProgram | undefined {
  const [executable, words = ""] = [reader.text(key), reader.text(`${key}arguments`)];
  return executable ? { executable, arguments: words } : undefined;
}

export function readStreams(reader: AttributeReader, loading: Loading): Partial<JobDescription> {
  let stdInput = reader.text("stdinput");
  if (stdInput && readJobTypes(reader).includes("Interactive")) {
    loading.notice(
      "stdinput",
      reader.placeOf("stdinput"),
      "StdInput is ignored: an Interactive job reads the terminal",
    );
    stdInput = undefined;
  }
  return { stdInput, stdOutput: reader.text("stdoutput"), stdError: reader.text("stderror") };
}

export function readEnvironment(reader: AttributeReader): Variable[] {
  return reader.entries("environment").map(({ text, place }) => {
    const [start, name] = /^\s*([A-Za-z_]\w*)\s*=/.exec(text) ??
      refuse(
        place,
        `${quoted(text)} does not set a variable`,
        'write "NAME=value", with letters, digits and _ in the name',
      );
    const value = text.slice(start.length);
    const quote = /^(["'])[^]*\1$/.exec(value)?.[1];
    return { name: name!, value: quote ? value.slice(1, -1) : value, expand: quote !== "'" };
  });
}

export function readResources(reader: AttributeReader): Resources {
  let given: { key: string; cpus: number } | undefined;
  for (const key of ["nodenumber", "cpunumber", "numberofprocessors"]) {
    const cpus = reader.integer(key, 1);
    if (cpus === undefined) continue;
    if (given && given.cpus !== cpus) {
      const [first, second] = [reader.attribute(given.key)!, reader.attribute(key)!];
      refuse(second, `${first.name} is ${given.cpus} but ${second.name} is ${cpus}`, "both count CPUs, so keep one");
    }
    given = { key, cpus };
  }
  if (!given && readJobTypes(reader).includes("MPICH")) {
    refuse(reader.placeOf("jobtype"), "an MPICH job needs NodeNumber or CpuNumber", "give the number of ranks");
  }
  const hosts = reader.integer("hostnumber", 1) ?? (given?.key === "numberofprocessors" ? 1 : undefined);
  const leastCpusPerHost = reader.integer("smpgranularity", 1);
  const cpus = given?.cpus ?? (hosts ?? 1) * (leastCpusPerHost ?? 1);
  if (hosts && hosts > cpus) {
    refuse(reader.placeOf("hostnumber"), `HostNumber is ${hosts}, more than the ${cpus} CPUs in all`);
  }
  return {
    cpus,
    hosts,
    leastCpusPerHost,
    wholeHosts: reader.boolean("wholenodes"),
    gpusPerHost: reader.integer("gpunumber", 0) ?? 0,
    seconds: reader.integer("cputime", 0) || undefined,
  };
}

export function readPlacement(reader: AttributeReader, loading: Loading): Placement {
  const names = (key: string): string[] => reader.entries(key).map(({ text }) => text);
  const preferences = {
    rank: reader.detached("rank", "a number") ?? reader.detached("defaultrank", "a number"),
    fuzzyRank: reader.boolean("fuzzyrank"),
    bannedSites: [...names("bannedsites"), ...names("bannedsite")],
  };
  if (loading.settings.options.ignoreRequirements) {
    for (const key of NAMES_SITES) {
      const attribute = reader.attribute(key);
      if (attribute) loading.notice(key, attribute, `${attribute.name} is ignored, as --ignore-requirements asks`);
    }
    return { requirements: "true", ...preferences, sites: [], tags: [] };
  }
  const sites = names("site");
  return {
    requirements: reader.detached("requirements", "a condition") ?? "true",
    ...preferences,
    submitTo: reader.text("submitto"),
    queueName: reader.text("queuename"),
    batchSystem: reader.text("batchsystem"),
    sites: sites.some((site) => site.toUpperCase() === "ANY") ? [] : sites,
    tags: names("tags"),
  };
}

export function readLabels(reader: AttributeReader): Labels {
  const tags = reader.record("usertags");
  const tagText = (key: string): string => {
    const leaves = reader.within(tags!).leaves(key);
    return leaves.map((leaf) => typeof leaf.value === "boolean" ? scalarText(leaf.value) : labelOf(leaf)).join(", ");
  };
  return {
    jobName: reader.text("jobname"),
    jobGroup: reader.text("jobgroup"),
    virtualOrganisation: reader.text("virtualorganisation") ?? reader.text("virtualorganization"),
    userTags: tags && Object.fromEntries([...tags.record.attributes].map(([key, { name }]) => [name, tagText(key)])),
  };
}

/** With `defaultSteps`, a job of any type gets a checkpoint state and needs no JobSteps. */
export function readCheckpoint(reader: AttributeReader, defaultSteps?: number): CheckpointState | undefined {
  const type = readJobTypes(reader).find((type) => type === "Checkpointable" || type === "Partitionable");
  if (!type && defaultSteps === undefined) return undefined;
  const jobSteps = readSteps(reader) ?? defaultSteps ??
    refuse(reader.placeOf("jobtype"), `a ${type} job needs JobSteps`, "give a count or a list of labels");
  const currentStep = reader.integer("currentstep", 0, stepCount(jobSteps) - 1) ?? 0;
  return { stateId: "", jobSteps, currentStep, userData: [] };
}

export function readRetries(reader: AttributeReader): Pick<JobDescription, "retryCount" | "shallowRetryCount"> {
  return {
    retryCount: reader.integer("retrycount", 0) ?? 0,
    shallowRetryCount: reader.integer("shallowretrycount", -1) ?? 3,
  };
}
