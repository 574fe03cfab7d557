// The options of `drover submit`, and what they change in a job.
import { Refusal } from "../../base/errors.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import type { JobSpec } from "./record.ts";

/** An option of `drover run`, as it was typed. */
export interface RunFlag {
  readonly flag: string;
  readonly value?: string;
}

export interface SubmitOptions {
  readonly site?: string;
  readonly resources?: string;
  readonly partition?: string;
  readonly account?: string;
  readonly workdir?: string;
  readonly nodes?: number;
  readonly cpus?: number;
  readonly time?: number;
  readonly memory?: number;
  readonly gpusPerNode?: number;
  readonly schedulerOption?: readonly string[];
  readonly setup?: readonly string[];
  readonly input?: readonly string[];
  readonly output?: readonly string[];
  readonly mpi?: boolean;
  readonly mpiType?: string;
  readonly untilDone?: boolean;
  readonly elastic?: boolean;
  readonly maxJobs?: number;
  readonly ignoreRequirements?: boolean;
  readonly chkpt?: string;
  /** The file is a folder, whose JDL files form one collection. */
  readonly collection?: boolean;
  readonly detach?: boolean;
  readonly idFile?: string;
  readonly dryRun?: boolean;
  /** Labels the job, and names a workflow's state too. */
  readonly name?: string;
  readonly jobName?: string;
  readonly runFlags?: readonly RunFlag[];
}

/** An option that would be ignored is refused. */
export function refuseOptions(options: SubmitOptions, names: (keyof SubmitOptions)[], kind: string): void {
  const name = names.find((each) => options[each] !== undefined);
  if (name) throw new Refusal(`--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)} is not for ${kind}`);
}

/** Only a workflow has a run to pass them to. `--name` names any job. */
export function refuseRunFlags({ runFlags = [] }: SubmitOptions, kind: string): void {
  const other = runFlags.find(({ flag }) => flag !== "--name");
  if (other) throw new Refusal(`${other.flag} is for a workflow, not for ${kind}`);
}

/** The command line wins over the description. */
export function withOptions(description: JobDescription, options: SubmitOptions): JobDescription {
  const { resources, placement, labels } = description, hosts = options.nodes ?? resources.hosts;
  const cpus = options.cpus ?? Math.max(resources.cpus, hosts ?? 1);
  if (cpus < (hosts ?? 1)) throw new Refusal(`--cpus counts all hosts together, so ${cpus} is too few for ${hosts}`);
  return {
    ...description,
    resources: {
      ...resources,
      cpus,
      hosts,
      seconds: options.time ?? resources.seconds,
      gpusPerHost: options.gpusPerNode ?? resources.gpusPerHost,
    },
    placement: { ...placement, queueName: options.partition ?? placement.queueName },
    labels: { ...labels, jobName: options.jobName ?? options.name ?? labels.jobName },
  };
}

/** `--scheduler-option '-l gpu_type=a100'` is two words, and `--scheduler-option '--comment=two words'` one. */
function schedulerWords(option: string): string[] {
  if (!option.startsWith("-")) throw new Refusal(`the scheduler option '${option}' must begin with -`);
  return /^(-[\w-]+)\s+(.*)$/s.exec(option)?.slice(1) ?? [option];
}

export function batchSettings(options: SubmitOptions): Pick<JobSpec, "site" | "batch" | "setup"> {
  const { site, account, memory, setup, elastic: isElastic } = options;
  return {
    site,
    setup,
    batch: { account, memory, isElastic, schedulerOptions: options.schedulerOption?.flatMap(schedulerWords) },
  };
}
