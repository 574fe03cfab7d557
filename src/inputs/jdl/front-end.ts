// `drover run FILE.jdl`: the nodes of a JDL job as the tasks of one run.
import { basename, resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { shortPath } from "../../base/short-path.ts";
import { printError, printMessage } from "../../base/print.ts";
import { isGlob } from "../../languages/jdl/files.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { loadJdl } from "../../languages/jdl/load.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { runnersWith } from "../../runners/registry.ts";
import { RunFolders } from "./folders.ts";
import { JDL_RUNNER } from "./order.ts";
import { Reports } from "./reports.ts";
import { workflowOf } from "./workflow.ts";

export interface JdlRunOptions {
  readonly name?: string;
  readonly dir?: string;
  readonly ignoreRequirements?: boolean;
  readonly quiet?: number;
  readonly elastic?: boolean;
}

/** A job that is only inspected keeps its globs as they were written. */
function hasNoGlob({ inputs }: JobDescription): boolean {
  return !inputs.some((input) => input.kind === "file" && isGlob(input.path));
}

export function jdlFrontEnd(path: string, options: JdlRunOptions): FrontEnd {
  const { name = path, dir, ignoreRequirements, quiet, elastic } = options;
  const folders = new RunFolders(name, dir);
  let reports: Reports;
  return {
    name,
    source: { kind: "jdl", path },
    variant: { "the folder": folders.shown },
    runners: runnersWith({
      [JDL_RUNNER]: async (context) => new (await import("./runner.ts")).NodeRunner(context, folders),
    }),
    load(defaults, purpose) {
      if (purpose === "inspect") {
        const { folder: cwd } = defaults, plan = loadJdl(cwd ? resolve(path) : path, { requireFiles: false, cwd });
        return workflowOf(plan, defaults, { knowsFilesOf: hasNoGlob });
      }
      const plan = loadJdl(path, { ignoreRequirements });
      for (const line of [...plan.notices, ...plan.warnings]) printError(`${line}\n`);
      const workflow = workflowOf(plan, defaults, { knowsFilesOf: () => true });
      if (workflow.usesTerminal && (elastic || (detectLauncher()?.size ?? 1) > 1)) {
        throw new Refusal(`${path}: an Interactive job needs this terminal; run it without a launcher, or submit it`);
      }
      return {
        ...workflow,
        namesOf(task) {
          const { graph } = workflow,
            folder = plan.kind === "job" ? folders.outputs : folders.outputsOf(graph.id(task));
          const outputs = plan.node(task).outputs.map(({ pattern }) =>
            shortPath(basename(pattern), folder, graph.files.folder)
          );
          return [plan.nodeName(task), ...outputs];
        },
        async fit(hosts, warn, isElastic) {
          const { fitToHosts, fitToChangingHosts } = await import("./hosts.ts");
          await (isElastic ? fitToChangingHosts(workflow, hosts[0]!) : fitToHosts(workflow, hosts, warn));
        },
      };
    },
    controller: {
      begin({ state, warn }) {
        reports = new Reports(warn);
        folders.open(state.isResumed, elastic === true && state.isResumed);
      },
      review: (attempt) => reports.review(attempt),
      closed({ handedOver, stopReason }) {
        // Attempts on other hosts are still using their folders.
        if (stopReason && handedOver !== undefined) return;
        if (folders.close() && dir === undefined && !quiet) printMessage(`the outputs are in ${folders.shown}`);
      },
    },
  };
}
