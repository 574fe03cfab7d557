// The work of `drover submit` for a JDL file or a command.
import { appendFileSync, statSync } from "node:fs";
import { basename, isAbsolute, resolve } from "node:path";
import { DroverError, Refusal, trying } from "../base/errors.ts";
import { printError, printLine, printMessage, printWarning } from "../base/print.ts";
import { printable } from "../base/table.ts";
import type { JobPlan } from "../jdl/job.ts";
import { loadJdl, planCommand } from "../jdl/load.ts";
import { loadResources } from "../sites/catalog.ts";
import { droverCommand } from "../sites/install.ts";
import { isRemote } from "../sites/resource.ts";
import type { QueueCandidate } from "../sites/site.ts";
import { attemptScript } from "./attempt-script.ts";
import { findCandidates, resourcesFor } from "./candidates.ts";
import { startJobs } from "./control.ts";
import { createJob, newRecord } from "./create.ts";
import { newJobId } from "./ids.ts";
import { type Choice, chooseSite, newAttempt } from "./placement.ts";
import { type JobSpec, needsDrover } from "./record.ts";
import { matchWarnings } from "./site-commands.ts";
import { activeJobs } from "./store.ts";
import { batchSettings, refuseOptions, refuseRunFlags, type SubmitOptions, withOptions } from "./submit-options.ts";

/** A job that has been checked and is not stored yet. */
export interface PlannedJob {
  readonly spec: JobSpec;
  readonly choice: Choice;
  /** Whole lines. */
  readonly warnings: readonly string[];
}

/** Asks the sites. A job that names a site or queue which does not exist is refused. */
export async function matchJob(spec: JobSpec): Promise<Choice & { candidates: QueueCandidate[] }> {
  const candidates = await findCandidates(resourcesFor(spec.resources, spec.description, spec.site), activeJobs());
  const choice = chooseSite(spec, candidates);
  if (choice.match.misnamed !== undefined && !choice.mayChange) throw new Refusal(choice.match.misnamed);
  return { ...choice, candidates };
}

async function planJob(plan: JobPlan, options: SubmitOptions, more: Partial<JobSpec> = {}): Promise<PlannedJob> {
  const description = withOptions(plan.node(0), options);
  let spec: JobSpec = {
    description,
    resources: await loadResources(options.resources),
    ...batchSettings(options),
    ...more,
  };
  const choice = await matchJob(spec), { best } = choice;
  if (options.workdir !== undefined) {
    // A folder means something on one site only.
    if (!best) throw new Refusal(choice.reason);
    spec = { ...spec, site: best.id, workFolder: isRemote(best.resource) ? options.workdir : resolve(options.workdir) };
  }
  const siteWarnings = matchWarnings(choice.candidates, choice.match).map((text) =>
    `drover: warning: ${printable(text)}`
  );
  return { spec, choice, warnings: [...plan.notices, ...plan.warnings, ...siteWarnings] };
}

export function planJdlJob(file: string, options: SubmitOptions): Promise<PlannedJob> {
  refuseOptions(options, ["input", "output", "mpi", "mpiType", "untilDone"], "a JDL file");
  refuseRunFlags(options, "a JDL file");
  const plan = loadJdl(file, { ignoreRequirements: options.ignoreRequirements, checkpoint: options.chkpt });
  if (plan.kind !== "job") throw new Refusal(`${file}: a job with nodes cannot be submitted`);
  return planJob(plan, options);
}

/** A program named by a relative path, as in `./fit`, is sent along. */
export function planCommandJob([program, ...words]: readonly string[], options: SubmitOptions): Promise<PlannedJob> {
  refuseOptions(options, ["mpiType", "untilDone", "ignoreRequirements", "chkpt"], "a command");
  refuseRunFlags(options, "a command");
  const isSent = options.workdir === undefined && program!.includes("/") && !isAbsolute(program!) &&
    statSync(program!, { throwIfNoEntry: false })?.isFile();
  const plan = planCommand([isSent ? basename(program!) : program!, ...words], {
    InputSandbox: [...isSent ? [program!] : [], ...options.input ?? []],
    OutputSandbox: options.output ?? [],
    ShallowRetryCount: 0,
    ...options.mpi && { JobType: "MPICH", CpuNumber: options.cpus ?? options.nodes ?? 1 },
  });
  return planJob(plan, options, { preferDefaultQueue: true, deliversStreams: true });
}

async function printScript({ spec, choice: { best, reason } }: PlannedJob): Promise<void> {
  if (!best) throw new Refusal(reason);
  const job = newRecord(newJobId(), spec);
  job.attempts.push(newAttempt(job, best));
  printLine(
    attemptScript(job, needsDrover(spec) ? await droverCommand(best.resource, best.survey.home) : []).trimEnd(),
  );
}

/** The id is printed as soon as the job is stored: from then on it runs, whatever becomes of this process. */
export async function submitJob(planned: PlannedJob, { idFile, dryRun }: SubmitOptions): Promise<void> {
  const { spec, warnings } = planned;
  for (const line of warnings) printError(`${line}\n`);
  if (dryRun) return await printScript(planned);
  const record = (text: string): void => {
    if (idFile !== undefined) trying(`write ${idFile}`, () => appendFileSync(idFile, text), Refusal);
  };
  record("");
  const { id } = createJob(spec, { warnings });
  printLine(id);
  record(`${id}\n`);
  const { state, reason, trouble, history } = (await startJobs([id]))[0]!;
  if (state === "Aborted" && history.at(-2)!.state === "Ready") throw new DroverError(printable(reason!));
  if (trouble) printWarning(printable(`${trouble}; drover keeps trying`));
  else if (state === "Aborted") printWarning(printable(`${id} is Aborted: ${reason}`));
  else if (reason && (state === "Waiting" || state === "Ready")) {
    printMessage(printable(`${id} is ${state}: ${reason}`));
  }
}
