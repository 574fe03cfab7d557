// `drover run FILE.jdl`: the nodes of a JDL job as the tasks of one run.
import { Refusal } from "../../base/errors.ts";
import { printError, printMessage } from "../../base/print.ts";
import type { Listener } from "../../engine/coordinator/events.ts";
import { loadJdl } from "../../languages/jdl/load.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { RunFolders } from "./folders.ts";
import { JDL_RUNNER } from "./order.ts";
import { Reports } from "./reports.ts";
import { Throttle } from "./throttle.ts";
import { type JdlWorkflow, workflowOf } from "./workflow.ts";

export interface JdlRunOptions {
  readonly name?: string;
  readonly dir?: string;
  readonly ignoreRequirements?: boolean;
  readonly quiet?: number;
}

export function jdlFrontEnd(path: string, { name = path, dir, ignoreRequirements, quiet }: JdlRunOptions): FrontEnd {
  const folders = new RunFolders(name, dir);
  let workflow: JdlWorkflow | undefined;
  let reports: Reports;
  let throttle: Throttle | undefined;
  const listener: Listener = {
    exited: (attempt) => reports.exited(attempt),
    ended: (attempt) => throttle?.ended(attempt),
    requeued: (tasks) => throttle?.requeued(tasks),
    closed() {
      if (folders.close() && dir === undefined && !quiet) printMessage(`the outputs are in ${folders.shown}`);
    },
  };
  return {
    name,
    source: { kind: "jdl", path },
    listeners: [listener],
    runners: { [JDL_RUNNER]: async (context) => new (await import("./runner.ts")).JobRunner(context, folders) },
    get usesTerminal(): boolean | undefined {
      return workflow?.isInteractive;
    },
    inspect: (defaults) => workflowOf(loadJdl(path, { requireFiles: false }), defaults),
    load(defaults) {
      const plan = loadJdl(path, { ignoreRequirements });
      for (const line of [...plan.notices, ...plan.warnings]) printError(`${line}\n`);
      workflow = workflowOf(plan, defaults);
      if (workflow.isInteractive && (detectLauncher()?.size ?? 1) > 1) {
        throw new Refusal(`${path}: an Interactive job needs this terminal; run it without a launcher, or submit it`);
      }
      return workflow;
    },
    async fit(hosts, warn) {
      const { graph, plan: { maxRunningNodes = Infinity } } = workflow!;
      await (await import("./hosts.ts")).fitToHosts(workflow!, hosts, warn);
      reports = new Reports(warn);
      const slots = hosts.reduce((sum, host) => sum + host.slots, 0);
      if (maxRunningNodes < slots) throttle = new Throttle(graph, maxRunningNodes);
    },
    attach: ({ state }) => folders.open(state.isResumed),
  };
}
