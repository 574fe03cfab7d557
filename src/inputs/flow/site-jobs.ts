// Runs units as jobs on sites. Files and values go through the coordinator, so sites need not reach each other.
import { rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { unpack } from "msgpackr/pack";
import { causeOf, DroverError, Refusal } from "../../base/errors.ts";
import { statusOfExit } from "../../base/status.ts";
import type { DefaultRequest } from "../../engine/graph/graph.ts";
import { planCommand } from "../../languages/jdl/load.ts";
import { nodeJobId } from "../../sites/jobs/ids.ts";
import { attachJob } from "../../sites/jobs/job-handle.ts";
import { hasSucceeded, type JobRecord, type JobSpec } from "../../sites/jobs/record.ts";
import { completionOf, type JobTasks, type NewJob, siteRunner, sitesHost } from "../../runners/site.ts";
import { fetchedFolder, findJob, isActive, jobPath, readBytes } from "../../sites/jobs/store.ts";
import type { RunnerFactory } from "../../runners/process/context.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import { findResource, loadResources } from "../../sites/catalog.ts";
import { type Resource, supportsMpi } from "../../sites/resource.ts";
import type { Completion } from "../../engine/worker/runner.ts";
import { arrivals, matchesOf, missingOutput } from "./files.ts";
import { Fingerprint, shortForm } from "../../base/fingerprint.ts";
import type { FlowNode } from "./node.ts";
import type { Session } from "./session.ts";
import type { Settings } from "./settings.ts";
import { clearLeftovers, familyName, JOB_PREFIX } from "./site-leftovers.ts";
import { type SiteProgram, SitePrograms } from "./site-program.ts";
import { Parcel, type UnitResult } from "./site-unit.ts";
import { NO_VALUE, openFolder } from "./steps.ts";
import type { Unit, UnitFailure } from "./unit.ts";
import { copyAll } from "../../system/copy.ts";
import type { PrivateHost } from "../../engine/graph/workflow.ts";

export interface SiteOptions {
  readonly path?: string;
  readonly resources?: string;
  readonly timeout?: number;
}

function parcelOf(jobId: string): string {
  return `.drover-${shortForm(new Fingerprint().text(jobId).value)}`;
}

export class SiteJobs implements JobTasks {
  readonly runner: RunnerFactory = siteRunner(this);
  private readonly programs: SitePrograms;
  /** The jobs whose results this run has taken, which a further try must not take again. */
  private readonly used = new Set<string>();
  private turn = 0;

  constructor(
    private readonly resources: readonly Resource[],
    private readonly options: SiteOptions & DefaultRequest,
    private readonly session: () => Session,
    readonly warn: (text: string) => void,
  ) {
    this.programs = new SitePrograms(resolve(dirname(options.path ?? "")));
  }

  get host(): PrivateHost {
    const active = this.resources.filter((resource) => resource.active);
    return sitesHost(active.length > 0 ? active : this.resources);
  }

  check({ site, ranks, reads, writes, local }: Settings): void {
    if ((reads ?? writes) && !local) {
      throw new Refusal(
        "a site cannot see the paths of reads and writes; send them with files, or make the node local",
      );
    }
    const resource = site === undefined ? undefined : findResource(this.resources, site);
    if (ranks && resource && !supportsMpi(resource)) throw new Refusal(`${site} takes no MPI jobs: see mpi_enabled`);
  }

  /** A node whose parents have run again since must not be given the job that had their old values. */
  idOf({ task }: Pick<Assignment, "task">): string {
    const node = this.session().list.byTask[task]!;
    const print = new Fingerprint().number(this.session().specs.store!.key).number(node.fingerprint).word(node.version);
    for (const parent of node.parents) print.number(parent.offset);
    return nodeJobId(JOB_PREFIX + shortForm(print.value), node.id);
  }

  needsNewJob(job: JobRecord): boolean {
    return this.used.has(job.id) || !hasSucceeded(job);
  }

  async describe({ task, extras }: Assignment, id: string): Promise<NewJob> {
    const { list, specs } = this.session();
    const unit = extras!.payload as Unit;
    if (unit.problem !== undefined) throw new DroverError(unit.problem);
    const settings = specs.settingsOf(list.byTask[task]!);
    const resource = this.siteFor(settings);
    const program = await this.programs.of(unit.steps, resource, parcelOf(id), settings.cpus ?? this.options.cpus ?? 1);
    const linked = unit.steps.flatMap(({ files = [] }) => files.flatMap((link) => arrivals(link, "/")));
    return {
      spec: this.specOf(program, unit, settings, resource, id),
      inputs: [...linked, ...program.inputs],
      prepareInputs: program.prepareInputs,
    };
  }

  began({ spec: { site } }: JobRecord, { task }: Assignment): void {
    const { list, results } = this.session();
    results!.annotate(list.byTask[task]!, { site });
  }

  async finish(job: JobRecord, { extras }: Assignment): Promise<Completion> {
    const unit = extras!.payload as Unit;
    const [work, completion] = [join(fetchedFolder(job), "work"), completionOf(job)];
    const packed = readBytes(join(work, parcelOf(job.id), Parcel.result));
    const result: UnitResult | undefined = packed && unpack(packed);
    const failure = (reason: string, kind: UnitFailure["kind"]): Completion => (
      { ...completion, status: completion.status || statusOfExit(1), reason, value: { kind } satisfies UnitFailure }
    );
    try {
      if (unit.outputs) await openFolder(unit);
      const made = (unit.outputs ?? []).flatMap(({ path }) => matchesOf(work, path));
      await copyAll(made.map((from) => ({ from, to: join(unit.folder, from.slice(work.length)) })));
    } catch (error) {
      // The job is not marked as used, so it keeps its outputs and the next try delivers them again.
      return failure(causeOf(error), "file");
    }
    this.used.add(job.id);
    if (typeof result === "string") return failure(result, "execution");
    if (completion.reason !== undefined) return failure(completion.reason, "site");
    if (completion.status !== 0) return completion;
    const missing = missingOutput(work, unit.outputs);
    if (missing !== undefined) return failure(`it did not make its declared output ${missing}`, "file");
    if (!result && unit.steps.some(({ action }) => action !== "command")) {
      return failure("it left no value", "execution");
    }
    return { ...completion, value: result ?? NO_VALUE };
  }

  /** Returns false if the node has no job under way. */
  async fetch(node: FlowNode, path: string, to: string): Promise<boolean> {
    const job = node.taskState === "running" ? findJob(this.idOf(node)) : undefined;
    if (!job?.attempts.at(-1)?.staged) return false;
    await attachJob(job.id).get({ from: path, to: resolve(to) });
    return true;
  }

  /**
   * Once their values are stored. Failed jobs stay, for `drover status` and `drover output`, and so does one for each
   * site with shared folders, by which those are found when they are to be cleared.
   */
  forgetUsedJobs(): void {
    const sitesWithFolders = new Set<string | undefined>();
    for (const id of this.used) {
      const job = findJob(id);
      if (!job || !hasSucceeded(job) || isActive(id)) continue;
      if (job.spec.workFolder && !sitesWithFolders.has(job.spec.site)) sitesWithFolders.add(job.spec.site);
      else rmSync(jobPath(id), { recursive: true, force: true });
    }
  }

  /** For a fresh start, which can use nothing of the run with that key. */
  async clearEarlier(key: number | undefined): Promise<void> {
    await clearLeftovers(key).catch((error) => this.warn(`the jobs of the earlier run remain: ${causeOf(error)}`));
  }

  private siteFor({ site, sharedFolder, ranks }: Settings): Resource {
    const claimed = sharedFolder === undefined ? undefined : this.session().list.folderSites.get(sharedFolder);
    if (claimed === "") {
      throw new DroverError(`its shared folder ${sharedFolder} is on the coordinator; make it local too`);
    }
    if (site ?? claimed) return findResource(this.resources, (site ?? claimed)!);
    const active = this.resources.filter((resource) => resource.active);
    // The same in every run, since the folder outlives one.
    if (sharedFolder !== undefined) return active[new Fingerprint().text(sharedFolder).value % active.length]!;
    const able = active.filter((resource) => !ranks || supportsMpi(resource));
    if (able.length === 0) throw new DroverError("no active site takes MPI jobs: see mpi_enabled");
    return able[this.turn++ % able.length]!;
  }

  private specOf(program: SiteProgram, unit: Unit, settings: Settings, resource: Resource, id: string): JobSpec {
    const { cpus = 1, memory, gpus, timeout, ranks, cpusPerHost, sharedFolder, note } = {
      ...this.options,
      ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Settings,
    };
    const description = planCommand(program.argv, {
      CpuNumber: ranks ?? cpus,
      GPUNumber: gpus ? Math.ceil(gpus) : undefined,
      CPUTime: timeout ? Math.ceil(timeout) : undefined,
      JobType: ranks ? "MPICH" : undefined,
    }).node(0);
    const outputs = [...(unit.outputs ?? []).map(({ path }) => path), ...program.outputs].map((pattern) => ({
      pattern,
    }));
    const family = familyName(this.session().specs.store!.key);
    const root = resource.session.remTmpDir ?? ".gmJobManager";
    return {
      description: {
        ...description,
        outputs,
        resources: { ...description.resources, hosts: ranks || cpusPerHost ? undefined : 1 },
        labels: { jobName: id.replace(/^[^.]*\./, "") },
        retryCount: 0,
        shallowRetryCount: 0,
      },
      resources: [resource],
      site: resource.name,
      preferDefaultQueue: true,
      batch: { cpusPerHost, memory: memory || undefined },
      setup: program.setup,
      workFolder: sharedFolder === undefined ? undefined : `${root}/shared/${family}/${sharedFolder}`,
      parent: family,
      note,
    };
  }
}

/** Undefined, after a warning, if there is no site but this machine. */
export async function openSiteJobs(
  options: SiteOptions & DefaultRequest,
  session: () => Session,
  warn: (text: string) => void,
): Promise<SiteJobs | undefined> {
  const resources = await loadResources(options.resources);
  if (resources.length > 1) return new SiteJobs(resources, options, session, warn);
  warn("no site is defined, so the nodes run here; see --resources");
  return undefined;
}
