// How a TypeScript workflow plugs into a run.
import { rmdirSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import process from "node:process";
import { Refusal, trying } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { Signal } from "../../base/status.ts";
import { someOf } from "../../base/wording.ts";
import { type DefaultRequest, State } from "../../engine/graph/graph.ts";
import type { PrivateHost, Workflow } from "../../engine/graph/workflow.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import { runnersWith } from "../../runners/registry.ts";
import type { RunnerSource } from "../../engine/worker/runner.ts";
import type { ActiveRun, Controller, FrontEnd, RunControls } from "../../engine/run/front-end.ts";
import { statePaths } from "../../engine/state/paths.ts";
import { annotationsOf } from "./annotations.ts";
import { Session } from "./session.ts";
import type { SiteJobs } from "./site-jobs.ts";
import { COORDINATOR } from "./specs.ts";
import { storedKey, ValueStore } from "../value-store.ts";
import type { Body, Mode } from "./types.ts";
import { UNIT_RUNNER } from "./unit.ts";
import { SITES } from "../../runners/start-limiter.ts";

const DEFAULT_TRIES = 3;

export interface FlowOptions {
  /** The state files are named after this. */
  readonly name: string;
  readonly path?: string;
  readonly args?: readonly string[];
  readonly mode?: Mode;
  readonly resources?: string;
  readonly rescue?: string;
  readonly tries?: number;
  readonly timeout?: number;
  readonly signal?: AbortSignal;
  readonly elastic?: boolean;
}

/** What a workflow keeps besides the files of every run. */
export function flowPaths(name: string, rescue?: string): { values: string; work: string } {
  const stem = resolve(statePaths(name, rescue).rescue).replace(/\.rescue$/, "");
  return { values: `${stem}.values`, work: `${stem}.work` };
}

function modeOf(asked: Mode | undefined, isElastic = false): Mode {
  if (isElastic && (asked === "serial" || asked === "threads")) {
    throw new Refusal(`--elastic cannot go with the mode ${asked}`);
  }
  if (isElastic && (asked === undefined || asked === "ranks")) return "ranks";
  const launcher = detectLauncher();
  const usual = launcher && launcher.size !== 1 ? "ranks" : "threads";
  if (asked === "ranks" && !launcher) throw new Refusal("the mode ranks needs a launcher, such as srun or mpiexec");
  if (asked === "threads" && usual === "ranks") throw new Refusal("under a launcher the mode is ranks, not threads");
  if (asked === undefined || asked === "ranks") return usual;
  if (["plan", "serial", "threads", "sites"].includes(asked)) return asked;
  throw new Refusal(`there is no mode '${asked}'; there are serial, threads, ranks and sites`);
}

export class FlowFrontEnd implements FrontEnd {
  readonly name: string;
  readonly source: FrontEnd["source"];
  readonly variant: FrontEnd["variant"];
  readonly runners: RunnerSource = runnersWith({
    [UNIT_RUNNER]: async (context) => new (await import("./unit-runner.ts")).UnitRunner(context),
    [SITES]: (context) => this.sites!.runner(context),
  });
  readonly controller: Controller = {
    open: (run) => this.open(run),
    begin: (run) => this.begin(run),
    rehearse: (run) => this.rehearse(run),
    skipped: (task) => this.session!.results!.skipped(task),
    started: (attempt) => this.session!.results!.started(attempt),
    exited: (attempt) => this.session!.results!.exited(attempt),
    ended: (attempt) => this.session!.results!.ended(attempt),
    requeued: (tasks) => this.session!.results!.requeued(tasks),
    // Such a node counts as done at once, long before its work is.
    objectionToChild: (task) =>
      this.session!.list.byTask[task]?.isAbsorbed
        ? "runs only inside the nodes that name it in sameProcess"
        : undefined,
    tick: (now) => this.session!.tick(now),
    closed: () => this.session!.listing!.flush(),
    summarised: () => this.warnOfUnstartedNodes(),
  };
  /** On the coordinator, once loaded. */
  session: Session | undefined;
  private readonly privateHosts: PrivateHost[] = [];
  private mode: Mode;
  private sites: SiteJobs | undefined;
  private store: ValueStore | undefined;
  private warn: (text: string) => void = printWarning;
  private readonly onStray = (error: unknown): void => this.session!.fail(error);

  constructor(private readonly body: Body<unknown>, private readonly options: FlowOptions) {
    this.name = options.name;
    this.source = { kind: "flow", path: options.path };
    this.mode = modeOf(options.mode, options.elastic);
    this.variant = { "the mode": this.mode, "the arguments": JSON.stringify(options.args ?? []) };
  }

  /** For a run the graph stays empty, and the body is called once the state has been read. */
  async load(defaults: DefaultRequest, purpose: "run" | "inspect"): Promise<Workflow> {
    if (purpose === "inspect") {
      const workflow = this.createSession(defaults);
      await this.session!.plan(this.body, this.options.args ?? []);
      return { ...workflow, grows: this.session!.outcome === undefined };
    }
    if (this.mode === "sites") {
      const { openSiteJobs } = await import("./site-jobs.ts");
      this.sites = await openSiteJobs({ ...this.options, ...defaults }, () => this.session!, (text) => this.warn(text));
      if (this.sites) this.privateHosts.push(this.sites.host);
      else this.mode = modeOf(undefined, this.options.elastic);
    } else if (this.options.resources) this.warn("--resources has no effect without --mode sites");
    if (this.mode === "serial" || this.mode === "ranks") {
      const slots = this.mode === "serial" ? 1 : Math.max(1, availableParallelism() - 1);
      this.privateHosts.push({ name: COORDINATOR, slots });
    }
    return this.createSession(defaults);
  }

  private async open(run: ActiveRun): Promise<void> {
    const { state, warn } = run;
    this.warn = warn;
    const { values } = flowPaths(this.name, this.options.rescue);
    this.store = new ValueStore(values, state.isResumed, warn);
    // The id of a node's job depends on where its parents' values are, so they stay in place while there are jobs.
    if (this.store.isWasteful && (await import("./site-leftovers.ts")).leftoverJobs(this.store.key).length === 0) {
      this.store.compact();
    }
    process.on("unhandledRejection", this.onStray).on("uncaughtException", this.onStray);
    await this.session!.open(this.body, this.options.args ?? [], run, this.store);
    if (!state.isResumed) await this.sites?.clearEarlier(storedKey(values));
  }

  /** The body goes on for as long as the nodes that it awaits are still done. */
  private async rehearse(run: RunControls): Promise<void> {
    const store = new ValueStore(flowPaths(this.name, this.options.rescue).values, run.state.isResumed, run.warn, true);
    await this.session!.open(this.body, this.options.args ?? [], run, store);
    this.session!.begin();
  }

  private begin(run: ActiveRun): void {
    const { signal, rescue } = this.options;
    const { work } = flowPaths(this.name, rescue);
    if (!run.state.isResumed) trying(`remove ${work}`, () => rmSync(work, { recursive: true, force: true }));
    this.store!.begin(run.writes);
    const stop = (): void => {
      if (!this.session!.isOver) run.stop({ kind: "signal", signal: Signal.terminate });
      run.reactor.wake();
    };
    signal?.addEventListener("abort", stop, { once: true });
    this.session!.begin();
    if (signal?.aborted) stop();
  }

  /** However the run has ended. */
  close(): void {
    process.off("unhandledRejection", this.onStray).off("uncaughtException", this.onStray);
    if (this.session) this.session.isOver = true;
    this.store?.close();
    this.sites?.forgetUsedJobs();
    try {
      rmdirSync(flowPaths(this.name, this.options.rescue).work);
    } catch {
      // It holds files, or was never needed.
    }
  }

  private warnOfUnstartedNodes(): void {
    this.session!.results!.warnOfStoppedNodes();
    const { graph } = this.session!.list;
    const ids = graph.tasksIn(State.held).take(3).map((task) => graph.id(task)).toArray();
    if (ids.length > 0) this.warn(`held and never released: ${someOf(ids, graph.countIn(State.held))}`);
  }

  private createSession(defaults: DefaultRequest): Workflow {
    const { tries = DEFAULT_TRIES, rescue } = this.options;
    const { list, specs } = this.session = new Session(defaults, {
      mode: this.mode,
      tries,
      workFolder: flowPaths(this.name, rescue).work,
      warn: (text) => this.warn(text),
      check: (settings) => this.sites?.check(settings),
      fetchFromSite: async (node, path, to) => await this.sites?.fetch(node, path, to) ?? false,
    });
    return {
      graph: list.graph,
      grows: true,
      privateHosts: this.privateHosts,
      findStale: (tasks) => this.session!.results!.findStale(tasks),
      spec: (task) => specs.specOf(list.byTask[task]!),
      namesOf: (task) => [list.byTask[task]!.label],
      annotations: (task) => annotationsOf(list.byTask[task]!),
      eligibleHosts: (pool, hosts) =>
        hosts.filter((host) => host.isPrivate && host.name === pool).map(({ index }) => index),
    };
  }
}
