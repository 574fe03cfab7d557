// The work of `drover submit` for a workflow: an allocation in which `drover run` runs it, or a fleet of them.
import { basename, isAbsolute, resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { printLine, printMessage, printWarning } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { planCommand } from "../../languages/jdl/load.ts";
import { loadResources } from "../../sites/catalog.ts";
import { droverCommand } from "../../sites/install.ts";
import { type Queue, queueOfHost } from "../../system/batch/manager.ts";
import { isRemote, type Resource } from "../../sites/resource.ts";
import { candidatesOf, jobsRoot, type QueueCandidate } from "../../sites/site.ts";
import { plainScript } from "../../sites/jobs/attempt-script.ts";
import { matchWarnings } from "../../sites/jobs/candidates.ts";
import { fleetDocuments } from "../../sites/jobs/fleet-state.ts";
import { matchJob, workFolderOf } from "../../sites/jobs/placement.ts";
import type { JobSpec } from "../../sites/jobs/record.ts";
import { submitJob } from "./submit-job.ts";
import { batchSettings, refuseOptions, type SubmitOptions, withOptions } from "../../sites/jobs/submit-options.ts";
import { checkRunName } from "./run-name.ts";
import { statePaths } from "../../engine/state/paths.ts";

/** Stands in, for a dry run, for the queues of a site that cannot be asked. */
const UNKNOWN_QUEUE: Queue = { ...queueOfHost(0, 0, 0), hosts: 0, status: "Closed" };

function describe(file: string, options: SubmitOptions): JobDescription {
  const attributes = { InputSandbox: options.input ?? [], OutputSandbox: options.output ?? [], ShallowRetryCount: 0 };
  const job = withOptions(planCommand(["drover"], attributes).node(0), { nodes: 1, ...options });
  return { ...job, name: basename(file), resources: { ...job.resources, wholeHosts: options.cpus === undefined } };
}

function runArguments(file: string, args: readonly string[], site: QueueCandidate, options: SubmitOptions): string[] {
  const { runFlags = [], nodes = 1, cpus, time } = options, isShell = site.resource.manager.type === "bsh";
  const defaults = {
    "--slots": "auto",
    // A run that is kept open is meant to wait for work.
    "--idle-timeout": options.elastic && !runFlags.some(({ flag }) => flag === "--keep-open") ? "5m" : undefined,
    // Where no scheduler tells the run what it was granted, these do.
    "--max-wall-time": isShell && time ? String(time / 60) : undefined,
    "--host-cpus": isShell && cpus ? String(Math.ceil(cpus / nodes)) : undefined,
    "--host-memory": isShell && options.memory ? String(options.memory) : undefined,
  };
  const flags = [
    ...Object.entries(defaults).map(([flag, value]) => ({ flag, value }))
      .filter(({ flag, value }) => value && !runFlags.some((given) => given.flag === flag)),
    // No one allocation of a fleet has the summary to copy, so each coordinator writes the user's file itself.
    ...runFlags.filter(({ flag }) => flag !== "--summary" || options.elastic),
  ];
  return [
    ...flags.flatMap(({ flag, value }) => value === undefined ? [flag] : [flag, value]),
    file.replace(/^-/, "./-"),
    ...args.length > 0 ? ["--", ...args] : [],
  ];
}

/** On this machine the run works in the current folder. Another gets a copy of the file, in a folder that stays. */
function onSite(
  base: JobSpec,
  file: string,
  args: readonly string[],
  site: QueueCandidate,
  options: SubmitOptions,
): JobSpec {
  const isAway = isRemote(site.resource), name = basename(file), { description } = base;
  if (!isAway && options.input && options.workdir === undefined) {
    throw new Refusal(`--input is not needed: on ${site.name} the workflow runs in this folder`);
  }
  const [stdOutput, stdError] = [`${name}.out`, `${name}.err`];
  const path = isAway ? name : options.workdir === undefined ? file : resolve(file);
  const valueOf = (wanted: string): string | undefined =>
    options.runFlags?.findLast(({ flag }) => flag === wanted)?.value;
  const { rescue, journal } = statePaths(valueOf("--name") ?? name, valueOf("--rescue"));
  const isInFolder = (path: string): boolean => !isAbsolute(path) && !path.split("/").includes("..");
  const stateFiles = isAway ? [name, rescue, journal].filter(isInFolder) : [];
  const seconds = site.resource.manager.type === "bsh" ? undefined : description.resources.seconds;
  return {
    ...base,
    site: site.id,
    keepFolder: true,
    maxJobs: options.elastic ? options.maxJobs ?? 1 : undefined,
    workFolder: isAway ? options.workdir : resolve(options.workdir ?? "."),
    description: {
      ...description,
      stdOutput,
      stdError,
      resources: { ...description.resources, seconds },
      inputs: [...isAway ? [{ kind: "file" as const, path: resolve(file), name }] : [], ...description.inputs],
      outputs: [...[stdOutput, stdError, ...stateFiles].map((pattern) => ({ pattern })), ...description.outputs],
    },
    workflow: {
      arguments: runArguments(path, args, site, options),
      untilDone: options.untilDone === true && !options.elastic,
      mpiType: options.mpiType,
      summary: options.elastic ? undefined : valueOf("--summary"),
    },
  };
}

/** A script is worth reading even where it could not run. With no scheduler in sight, it is written for Slurm. */
function standIn(candidates: readonly QueueCandidate[], { partition }: SubmitOptions): QueueCandidate {
  const batch = candidates.filter(({ resource }) => resource.manager.type !== "bsh");
  const slurm: Resource = { name: "slurm", active: true, session: { type: "unix" }, manager: { type: "slurm" } };
  return batch.find(({ queue }) => queue?.name === partition) ?? batch[0] ??
    candidatesOf(slurm, { problem: "there is none", host: "", home: "", queues: [] })[0]!;
}

/** `firstTasks` can start at once. */
export async function submitWorkflow(
  file: string,
  args: readonly string[],
  options: SubmitOptions,
  firstTasks: number,
): Promise<void> {
  refuseOptions(options, ["mpi", "ignoreRequirements", "chkpt", "detach"], "a workflow");
  if (options.elastic) refuseOptions(options, ["mpiType"], "an elastic run, which loads no MPI");
  const base: JobSpec = {
    description: describe(file, options),
    file: resolve(file),
    resources: await loadResources(options.resources),
    preferDefaultQueue: true,
    ...batchSettings(options),
  };
  const choice = await matchJob(base);
  const site = choice.best ?? (options.dryRun ? standIn(choice.candidates, options) : undefined);
  if (!site) throw new Refusal(`${choice.reason}; \`drover sites\` shows what there is`);
  if (site.resource.manager.type === "bsh" && (options.nodes ?? 1) > 1) {
    throw new Refusal(`${site.name} is one machine with no scheduler, so it cannot give ${options.nodes} nodes`);
  }
  const spec = onSite(base, file, args, site, options), { resource, survey } = site;
  checkRunName(spec, isRemote(resource));
  if (choice.best) { for (const text of matchWarnings(choice.candidates, choice.match)) printWarning(printable(text)); }
  if (options.dryRun) {
    if (!choice.best) printWarning(printable(choice.reason));
    const home = survey.home || "/HOME";
    const workFolder = workFolderOf(spec, resource, home) ?? `${jobsRoot(resource, home)}/JOB/work`;
    const queue = site.queue ?? { ...UNKNOWN_QUEUE, name: options.partition ?? "" };
    return printLine(plainScript(spec, { resource, queue, workFolder }, await droverCommand(resource, home)));
  }
  const documents = options.elastic ? fleetDocuments(firstTasks) : undefined;
  await submitJob({ spec, sample: { spec, choice }, warnings: [], documents }, options);
  const { stdOutput, stdError } = spec.description;
  printMessage(printable(`the run on ${site.name} writes to ${stdOutput} and ${stdError}`));
}
