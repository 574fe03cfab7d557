// Turns a JDL file or a command into a job, checked against the sites and ready to be stored.
import { statSync } from "node:fs";
import { basename, isAbsolute, resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { printable } from "../../base/table.ts";
import type { JobPlan } from "../../languages/jdl/job.ts";
import { loadJdl, planCommand } from "../../languages/jdl/load.ts";
import { loadResources } from "../catalog.ts";
import { isRemote } from "../resource.ts";
import { matchWarnings } from "./candidates.ts";
import { matchJob } from "./placement.ts";
import type { PlannedJob } from "./planned-job.ts";
import type { JobSpec } from "./record.ts";
import { planComposite } from "./submit-composite.ts";
import { batchSettings, refuseOptions, refuseRunFlags, type SubmitOptions, withOptions } from "./submit-options.ts";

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
  return await (plan.kind === "job"
    ? planJob(plan, options, { file: resolve(file) })
    : planComposite(file, plan, options));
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
