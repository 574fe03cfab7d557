// Takes stamps on threads, because one `stat` on a shared file system can take a millisecond, or hang.
import { availableParallelism } from "node:os";
import { causeOf, Refusal } from "../../base/errors.ts";
import type { Reactor } from "../reactor.ts";
import { Threads } from "../threads/threads.ts";
import type { StampAnswer, StampRequest, Stamps } from "./stamp.ts";

/** A fast disk keeps about this many threads busy. More are started only while the answers are slow to come. */
const USUAL_THREADS = 4;
export const MOST_STAMP_THREADS = 32;
/** While requests wait, one more thread may be started this often. */
const GROWTH_MS = 20;
/** An answer that takes this long for each path has waited for a server, or has read a large file. */
const SLOW_PATH_MS = 0.1;
/** Idle threads would keep a program that uses the library from ending. */
const IDLE_MS = 250;

interface WaitingRequest extends PromiseWithResolvers<Stamps> {
  readonly request: StampRequest;
}

export class Stamper {
  private threads: Threads<StampRequest, StampAnswer, never> | undefined;
  private readonly waiting: WaitingRequest[] = [];
  /** For each request that a thread has: the time from which it counts as slow. */
  private readonly slowAt = new Map<WaitingRequest, number>();
  private allowedThreads = 1;
  private growthTimer: ReturnType<typeof setTimeout> | undefined;
  private idleTimer: ReturnType<typeof setTimeout> | undefined;

  /** Answers come through the reactor if there is one, and else through the event loop. */
  constructor(private readonly reactor?: Reactor) {}

  /** Rejects with a Refusal if a path cannot be looked at. */
  take(request: StampRequest): Promise<Stamps> {
    const waiting = { request, ...Promise.withResolvers<Stamps>() };
    this.waiting.push(waiting);
    this.dispatch();
    return waiting.promise;
  }

  close(): void {
    clearTimeout(this.idleTimer);
    clearTimeout(this.growthTimer);
    this.threads?.close();
    this.threads = this.idleTimer = this.growthTimer = undefined;
    this.allowedThreads = 1;
  }

  private dispatch(): void {
    const { waiting, slowAt } = this;
    while (waiting.length > 0 && slowAt.size < this.allowedThreads) this.ask(waiting.shift()!);
    if (waiting.length > 0) this.growthTimer ??= setTimeout(() => this.grow(), GROWTH_MS);
    // Whoever has a reactor closes the stamper when the run is over.
    if (this.reactor) return;
    clearTimeout(this.idleTimer);
    if (slowAt.size === 0) this.idleTimer = setTimeout(() => this.close(), IDLE_MS);
  }

  private grow(): void {
    this.growthTimer = undefined;
    const now = performance.now();
    const areAllSlow = this.slowAt.values().every((time) => time < now);
    const most = areAllSlow ? MOST_STAMP_THREADS : Math.min(USUAL_THREADS, availableParallelism());
    if (this.waiting.length > 0 && this.allowedThreads < most) this.allowedThreads++;
    this.dispatch();
  }

  private ask(waiting: WaitingRequest): void {
    const thread = (this.threads ??= new Threads("system/stamp-thread", this.reactor)).take();
    const answered = (answer: StampAnswer): void => {
      this.slowAt.delete(waiting);
      thread.release();
      if ("error" in answer) waiting.reject(new Refusal(answer.error));
      else waiting.resolve(answer);
      this.reactor?.wake();
      this.dispatch();
    };
    this.slowAt.set(waiting, performance.now() + GROWTH_MS + SLOW_PATH_MS * waiting.request.details.length);
    thread.ask(waiting.request, {
      answered,
      noted: () => {},
      crashed: (error) => answered({ error: `a thread that looks at files crashed: ${causeOf(error ?? "it exited")}` }),
    });
  }
}
