// Follows how far a run has come, and has the screen show it when that is due.
import { currentTime } from "../../base/clock.ts";
import type { EndedAttempt, Listener } from "../../engine/coordinator/events.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";
import { Pace } from "./pace.ts";
import type { Reading, Screen } from "./screen.ts";

/** Counting the blocked tasks takes a pass over the graph, so it is not done for every update. */
const BLOCKED_PERIOD_SECONDS = 5;

export class Progress implements Listener {
  private start = 0;
  private shownAt = 0;
  private dueAt = Infinity;
  private hasChanged = false;
  private running = 0;
  private pace: Pace | undefined;
  private blocked = { count: 0, failed: 0, dueAt: 0 };

  constructor(private readonly graph: Graph, private readonly screen: Screen) {}

  begun(): void {
    this.pace = new Pace(this.start = this.shownAt = currentTime());
    this.schedule(true);
  }

  started(): void {
    this.running++;
    if (!this.hasChanged) this.schedule(true);
  }

  exited(): void {
    this.running--;
  }

  ended({ worker, isFinalFailure, startedAt, result }: EndedAttempt): void {
    if (worker && (isFinalFailure || result.outcome === "done")) this.pace?.note(startedAt + result.seconds);
    if (!this.hasChanged) this.schedule(true);
  }

  nextTickAt(): number {
    return this.dueAt;
  }

  tick(now: number): void {
    if (now < this.dueAt) return;
    this.screen.showProgress(this.read(this.shownAt = now));
    this.schedule(false);
  }

  stopping(): void {
    this.summarised();
  }

  summarised(): void {
    this.pace = undefined;
    this.dueAt = Infinity;
    this.screen.hideProgress();
  }

  private schedule(hasChanged: boolean): void {
    this.hasChanged = hasChanged;
    if (this.pace) this.dueAt = this.screen.progressDueAt(this.shownAt, this.shownAt - this.start, hasChanged);
  }

  private read(now: number): Reading {
    const { graph, running } = this;
    const [total, done, failed] = [graph.wantedCount, graph.countIn(State.done), graph.countIn(State.failed)];
    if (failed !== this.blocked.failed && now >= this.blocked.dueAt && graph.edgeCount > 0) {
      const count = graph.blockedTasks().reduce((sum) => sum + 1, 0);
      this.blocked = { count, failed, dueAt: now + BLOCKED_PERIOD_SECONDS };
    }
    const blocked = Math.min(this.blocked.count, total - done - failed);
    const rate = this.pace!.rate(now);
    const secondsLeft = rate && (total - done - failed - blocked) / rate;
    return { total, done, running, failed, blocked, elapsed: now - this.start, rate, secondsLeft };
  }
}
