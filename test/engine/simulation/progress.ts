// Checks that a run gets on: no task may wait while a host that could run it has nothing to do.
import type { EndedAttempt, Listener } from "../../../src/engine/coordinator/events.ts";
import type { Host } from "../../../src/engine/graph/workflow.ts";
import type { Running } from "./referee.ts";
import { LONGEST_DELAY_FACTOR, type Scenario } from "./scenario.ts";

const REPORT_INTERVAL_SECONDS = 0.1;
/** A result, a recall, its answer and the new assignment, with room for a few that cross. */
const MESSAGES_IN_A_HAND_OVER = 8;

export class ProgressCheck implements Listener {
  /** Nothing is expected before this time, because of a mishap or because the run has not begun. */
  private excusedUntil = 0;
  private isOff: boolean;
  /** A task with -F is sent only once its start is in the journal, behind whatever the writer has to sync. */
  private readonly writerSeconds: number;
  private readonly running = new Map<Host, number>();
  private readonly idleSince = new Map<Host, number>();
  private readonly lostHosts = new Set<Host>();
  private readonly doneAt = new Map<number, number>();
  private readonly wasTried = new Set<number>();

  constructor(
    private readonly scenario: Scenario,
    private readonly doneEarlier: ReadonlySet<number>,
    private readonly clock: () => number,
    private readonly fail: (fault: string) => void,
  ) {
    // Idle hosts are rightly kept for a task that needs several.
    this.isOff = scenario.tasks.some(({ options }) => options.ranks !== undefined);
    const forwardsFiles = scenario.tasks.some(({ options }) => options.fileForwards);
    this.writerSeconds = forwardsFiles ? 8 * scenario.tasks.length * scenario.syncSeconds : 0;
  }

  /** Expects nothing for so many seconds, and nothing more of the host if one is given. */
  excuse(seconds: number, host?: Host): void {
    this.excusedUntil = Math.max(this.excusedUntil, this.clock() + seconds);
    if (host) this.lostHosts.add(host);
  }

  begun(): void {
    this.excuse(0);
  }

  warned(text: string): void {
    if (text.includes("quarantined")) this.isOff = true;
  }

  ended({ task, result }: EndedAttempt): void {
    if (result.outcome === "done") this.doneAt.set(task, this.clock());
    else this.wasTried.add(task);
  }

  taskStarts({ worker, assignment: { task, id } }: Running): void {
    const { tasks, layout, delay, syncSeconds } = this.scenario;
    const { parents, options: { cpus = 1, memory = 0, gpus = 0, group } } = tasks[task]!;
    // A retry waits on purpose, and a member of a group waits for its own host.
    if (!this.isOff && !this.wasTried.has(task) && group === undefined) {
      const parentsDoneAt = parents.map((parent) =>
        this.doneAt.get(parent) ?? (this.doneEarlier.has(parent) ? 0 : Infinity)
      );
      const readyAt = Math.max(this.excusedUntil, ...parentsDoneAt);
      const allowed = REPORT_INTERVAL_SECONDS + MESSAGES_IN_A_HAND_OVER * (LONGEST_DELAY_FACTOR * delay + syncSeconds) +
        this.writerSeconds;
      for (const host of layout.hosts) {
        const fits = cpus <= host.cpus && memory <= host.memory && gpus <= host.gpuCount;
        if (!fits || this.running.get(host) || this.lostHosts.has(host)) continue;
        const waited = this.clock() - Math.max(readyAt, this.idleSince.get(host) ?? 0);
        if (waited > allowed) this.fail(`${id} waits ${waited.toFixed(3)} s while ${host.name} is idle`);
      }
    }
    this.running.set(worker.host, (this.running.get(worker.host) ?? 0) + 1);
  }

  /** A worker keeps the slot a little longer after some ends, in case a signal is on its way. */
  taskEnds({ worker: { host } }: Running, isSuccess: boolean): void {
    this.running.set(host, this.running.get(host)! - 1);
    this.idleSince.set(host, Math.max(this.idleSince.get(host) ?? 0, this.clock() + (isSuccess ? 0.005 : 0.25)));
  }
}
