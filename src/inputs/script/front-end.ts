// How a Python script plugs into a run. The graph starts empty, and the script adds its tasks as the run's client.
import { currentTime } from "../../base/clock.ts";
import { DroverError, ExitCode } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { shellJoin } from "../../base/shell.ts";
import { formatDuration } from "../../base/units.ts";
import { type DefaultRequest, Graph } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { Addition } from "../../engine/requests/requests.ts";
import type { ActiveRun, Controller, FrontEnd } from "../../engine/run/front-end.ts";
import type { RunOptions } from "../../engine/run/options.ts";
import { Frame, type TaskRow } from "../../engine/state/journal-records.ts";
import { statePaths } from "../../engine/state/paths.ts";
import type { RunnerSource } from "../../engine/worker/runner.ts";
import { runnersWith } from "../../runners/registry.ts";
import { ValueStore } from "../value-store.ts";
import { ScriptCalls } from "./calls.ts";

/** How long a process with no script waits for one to coordinate, unless --idle-timeout says. */
const SCRIPT_WAIT_SECONDS = 60;
/** A process that finds no coordinator looks again sooner than this. */
const LONGEST_LOOK_GAP_SECONDS = 5;

export class ScriptFrontEnd implements FrontEnd {
  readonly source: FrontEnd["source"] = { kind: "python" };
  readonly variant: Readonly<Record<string, string>> = { "a script in": "Python" };
  readonly runners: RunnerSource = runnersWith({
    python: async (context) => new (await import("../../runners/function/python.ts")).PythonRunner(context),
  });
  readonly controller: Controller = {
    open: (run) => this.open(run),
    begin: ({ writes }) => this.calls!.store?.begin(writes),
    added: (tasks, addition) => this.add(tasks, addition),
    specOf: (task, spec) => this.calls!.specOf(task, spec),
    storedValue: (task) => this.calls!.valueOf(task),
    skipped: (task) => this.calls!.skipped(task),
    exited: (attempt) => this.calls!.exited(attempt),
    // The display is kept silent, since the script hears of each failure itself.
    warned: (text) => this.options.quiet - this.options.verbose >= 2 && printWarning(text),
  };
  private calls: ScriptCalls | undefined;
  private run: ActiveRun | undefined;
  private alone = { since: 0, lookedAt: -Infinity };

  /** A run that is not `isKept` has its state in a temporary folder, so nothing is stored for a later one. */
  constructor(readonly name: string, private readonly isKept: boolean, private readonly options: RunOptions) {}

  load(defaults: DefaultRequest): Workflow {
    if (this.run) throw new DroverError("another process has taken the run over", ExitCode.stopped);
    const graph = new Graph(defaults), calls = this.calls = new ScriptCalls(graph);
    graph.analyse();
    return {
      graph,
      grows: true,
      findStale: (tasks) => calls.findStale(tasks),
      spec: (task) => {
        throw new DroverError(`task ${graph.id(task)} did not come from the script`);
      },
    };
  }

  mayCoordinate(): boolean {
    if (this.options.client !== undefined) return true;
    const [now, limit] = [currentTime(), this.options.idleTimeout || SCRIPT_WAIT_SECONDS];
    const since = now - this.alone.lookedAt > LONGEST_LOOK_GAP_SECONDS ? now : this.alone.since;
    this.alone = { since, lookedAt: now };
    if (now - since < limit) return false;
    throw new DroverError(`no script has been running ${this.name} for ${formatDuration(limit)}`, ExitCode.stopped);
  }

  /** However the run has ended. */
  close(): void {
    this.calls?.store?.close();
  }

  private open(run: ActiveRun): void {
    this.run = run;
    if (!this.isKept) return;
    const path = `${statePaths(this.name, this.options.rescue).journal.replace(/\.journal$/, "")}.values`;
    const store = this.calls!.store = new ValueStore(path, run.state.isResumed, run.warn);
    if (store.isWasteful) store.compact();
  }

  /** The views cannot read the script, so its tasks are listed in the journal. */
  private add(numbers: readonly number[], addition: Addition): void {
    this.calls!.add(numbers, addition);
    if (!this.isKept || numbers.length === 0) return;
    const edges = Map.groupBy(addition.edges, ([, child]) => child);
    const rows = addition.tasks.map(({ id, argv = [], program, runner }): TaskRow => {
      const parents = [...new Set(edges.get(id)?.map(([parent]) => parent))];
      return runner ? [id, parents, program ?? runner] : [id, parents, argv[0] ?? "", { command: shellJoin(argv) }];
    });
    this.run!.state.journal.add(Frame.tasks, rows);
  }
}
