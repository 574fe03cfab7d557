// Holds tasks back while one more would leave the rank short of open files or processes.
import { descriptorLimit, processLimit } from "../../ffi/limits.ts";
import { printWarning } from "../base/print.ts";
import { statusOfExit } from "../base/status.ts";
import { counted } from "../base/units.ts";
import type { Assignment } from "../engine/protocol/messages.ts";
import type { Completion, Execution, Runner } from "../engine/worker/runner.ts";
import { descriptorsForTasks, descriptorsOfTask } from "../system/open-files.ts";

/** Names the runner, the pool and the private host of tasks that are jobs on sites. Those take nothing on this host. */
export const SITES = "sites";
/** The runtime's threads count as processes too. */
const OWN_PROCESSES = 24;
/** A shell and a pipeline of two. A task that cannot fork fails, so room is left for that. */
const PROCESSES_PER_TASK = 3;
const NOT_STARTED: Execution = { signal: () => {} };

export class StartLimiter implements Runner {
  private readonly mostDescriptors = descriptorsForTasks(descriptorLimit());
  private readonly mostTasks = Math.floor((processLimit() - OWN_PROCESSES) / PROCESSES_PER_TASK);
  private descriptors = 0;
  private tasks = 0;
  private hasWarned = false;

  constructor(private readonly runner: Required<Runner>) {}

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const { extras } = assignment;
    if (extras?.runner === SITES) return this.runner.start(assignment, complete);
    const needed = descriptorsOfTask(extras?.pipeForwards?.length ?? 0);
    const limit = this.limitInTheWay(needed);
    if (limit) {
      if (!this.hasWarned) {
        printWarning(`${limit} leaves room for ${counted(this.tasks, "task")} at a time; the others wait`);
      }
      this.hasWarned = true;
      complete({ status: statusOfExit(1), isPostponed: true });
      return NOT_STARTED;
    }
    this.tasks++;
    this.descriptors += needed;
    return this.runner.start(assignment, (completion) => {
      this.tasks--;
      this.descriptors -= needed;
      complete(completion);
    });
  }

  close(): void | Promise<void> {
    return this.runner.close();
  }

  /** One task is always let in, since no other could end and make room for it. */
  private limitInTheWay(descriptors: number): string | undefined {
    if (this.tasks === 0) return undefined;
    if (this.descriptors + descriptors > this.mostDescriptors) return "the limit on open files (ulimit -n)";
    return this.tasks >= this.mostTasks ? "the limit on processes (ulimit -u)" : undefined;
  }
}
