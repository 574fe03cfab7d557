// The running totals behind a summary.
import { type Graph, State } from "../graph/graph.ts";
import type { Host } from "../graph/workflow.ts";
import type { Attempt, EndedAttempt, Layout, Listener, StopReason, Summary, WorkerInfo } from "./events.ts";

export class Tally implements Listener {
  doneEarlier: number;
  attempts = 0;
  private begunAt: number | undefined;
  private running = 0;
  private interrupted = 0;
  private taskSeconds = 0;
  private reservedCpuSeconds = 0;
  private ranRestartable = false;
  private handedOver: number | undefined;
  private readonly hosts: Host[];

  constructor(private readonly graph: Graph, layout: Layout, private readonly createdAt: number) {
    this.doneEarlier = graph.countIn(State.done);
    this.hosts = layout.hosts.filter((host) => !host.isPrivate);
  }

  joined({ host }: WorkerInfo): void {
    this.hosts.push(host);
  }

  /** The attempts that are running are the next coordinator's. */
  handOver(): void {
    [this.handedOver, this.running] = [this.running, 0];
  }

  started(attempt: Attempt): void {
    this.begunAt ??= attempt.startedAt;
    this.attempts++;
    this.running++;
    if (attempt.options.restartable) this.ranRestartable = true;
  }

  exited({ result, request }: EndedAttempt): void {
    this.running--;
    if (result.outcome === "interrupted") this.interrupted++;
    this.taskSeconds += result.seconds;
    this.reservedCpuSeconds += result.seconds * request.cpus;
  }

  summary(
    now: number,
    unrecorded: number,
    stop: StopReason | undefined,
    reachedMaxFailures: boolean,
    expectsMore: boolean,
  ): Summary {
    const { graph, hosts, handedOver, doneEarlier, attempts, taskSeconds, reservedCpuSeconds } = this;
    const done = Math.max(0, graph.countIn(State.done) - unrecorded);
    // A task that succeeded but could not be put on record has to run again, unless its worker still has the result.
    const discarded = handedOver === undefined ? graph.countIn(State.done) - done : 0;
    const deferred = graph.countIn(State.deferred);
    // A signal that comes when nothing is left to do has stopped nothing.
    const isMoot = stop?.kind !== "error" && done === graph.wantedCount && !expectsMore;
    return {
      total: graph.wantedCount,
      done,
      doneEarlier,
      failed: graph.countIn(State.failed),
      blocked: graph.blockedTasks().reduce((count) => count + 1, 0),
      interrupted: this.interrupted + this.running + discarded,
      ...handedOver !== undefined && { handedOver },
      deferred,
      attempts,
      seconds: now - this.createdAt,
      makespan: now - (this.begunAt ?? now),
      taskSeconds,
      reservedCpuSeconds,
      cpus: hosts.reduce((sum, host) => sum + host.cpus, 0),
      slots: hosts.reduce((sum, host) => sum + host.slots, 0),
      stopReason: isMoot ? undefined : stop ?? (deferred > 0 ? { kind: "time-limit" } : undefined),
      reachedMaxFailures,
      progressed: done > doneEarlier || this.ranRestartable,
    };
  }
}
