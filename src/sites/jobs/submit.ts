// The work of `drover submit` for a JDL file or a command.
import { appendFileSync, statSync } from "node:fs";
import { basename, isAbsolute, resolve } from "node:path";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { printError, printLine, printMessage, printWarning } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import type { JobPlan } from "../../languages/jdl/job.ts";
import { loadJdl, planCommand } from "../../languages/jdl/load.ts";
import { loadResources } from "../catalog.ts";
import { droverCommand } from "../install.ts";
import { isRemote } from "../resource.ts";
import { attemptScript } from "./attempt-script.ts";
import { matchWarnings } from "./candidates.ts";
import { startJobs } from "./control.ts";
import { createJob, type CreateOptions, newRecord } from "./create.ts";
import { newJobId } from "./ids.ts";
import { type Choice, matchJob, newAttempt } from "./placement.ts";
import { type JobSpec, needsDrover } from "./record.ts";
import { planComposite } from "./submit-composite.ts";
import { batchSettings, refuseOptions, refuseRunFlags, type SubmitOptions, withOptions } from "./submit-options.ts";

/** A job that has been checked and is not stored yet. */
export interface PlannedJob extends Pick<CreateOptions, "inputs" | "documents"> {
  readonly spec: JobSpec;
  /** What a dry run shows: the job, or its first node. */
  readonly sample: { readonly spec: JobSpec; readonly choice: Choice };
  /** Whole lines. */
  readonly warnings: readonly string[];
}

async function planJob(plan: JobPlan, options: SubmitOptions, more: Partial<JobSpec> = {}): Promise<PlannedJob> {
  const description = withOptions(plan.node(0), options);
  let spec: JobSpec = {
    description,
    resources: await loadResources(options.resources),
    ...batchSettings(options),
    ...more,
  };
  const choice = await matchJob(spec, plan.node(0)), { best } = choice;
  if (options.workdir !== undefined) {
    // A folder means something on one site only.
    if (!best) throw new Refusal(choice.reason);
    spec = { ...spec, site: best.id, workFolder: isRemote(best.resource) ? options.workdir : resolve(options.workdir) };
  }
  const siteWarnings = matchWarnings(choice.candidates, choice.match).map((text) =>
    `drover: warning: ${printable(text)}`
  );
  return { spec, sample: { spec, choice }, warnings: [...plan.notices, ...plan.warnings, ...siteWarnings] };
}

export async function planJdlJob(file: string, options: SubmitOptions): Promise<PlannedJob> {
  refuseOptions(options, ["input", "output", "mpi", "mpiType", "untilDone"], "a JDL file");
  refuseRunFlags(options, "a JDL file");
  const { ignoreRequirements, collection, chkpt } = options;
  const plan = loadJdl(file, { ignoreRequirements, collection, checkpoint: chkpt });
  return await (plan.kind === "job" ? planJob(plan, options) : planComposite(file, plan, options));
}

/** A program named by a relative path, as in `./fit`, is sent along. */
export function planCommandJob([program, ...words]: readonly string[], options: SubmitOptions): Promise<PlannedJob> {
  refuseOptions(options, ["mpiType", "untilDone", "ignoreRequirements", "chkpt", "collection", "detach"], "a command");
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

async function printScript({ spec, choice: { best, reason } }: PlannedJob["sample"]): Promise<void> {
  if (!best) throw new Refusal(reason);
  if (spec.node !== undefined) printMessage(printable(`each node is a job; this is the script of ${spec.node}`));
  const job = newRecord(newJobId(), spec);
  job.attempts.push(newAttempt(job, best));
  printLine(
    attemptScript(job, needsDrover(spec) ? await droverCommand(best.resource, best.survey.home) : []).trimEnd(),
  );
}

/** The id is printed as soon as the job is stored: from then on it runs, whatever becomes of this process. */
export async function submitJob(planned: PlannedJob, { idFile, dryRun }: SubmitOptions): Promise<string | undefined> {
  const { spec, warnings } = planned;
  for (const line of warnings) printError(`${line}\n`);
  if (dryRun) return void await printScript(planned.sample);
  const record = (text: string): void => {
    if (idFile !== undefined) trying(`write ${idFile}`, () => appendFileSync(idFile, text), Refusal);
  };
  record("");
  const { id } = createJob(spec, planned);
  printLine(id);
  record(`${id}\n`);
  const { state, reason, trouble, history } = (await startJobs([id]))[0]!;
  if (state === "Aborted" && history.at(-2)!.state === "Ready") throw new DroverError(printable(reason!));
  const { best, reason: mismatch } = planned.sample.choice;
  if (trouble) printWarning(printable(`${trouble}; drover keeps trying`));
  else if (state === "Aborted") {
    printWarning(printable(`${id} is Aborted: ${best || spec.composite ? reason : mismatch}`));
  } else if (reason && (state === "Waiting" || state === "Ready")) {
    printMessage(printable(`${id} is ${state}: ${reason}`));
  }
  return id;
}
