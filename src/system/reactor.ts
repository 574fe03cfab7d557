// The one place where a rank sleeps: on its tasks' descriptors, for as long as its caller allows.
import { setImmediate } from "node:timers";
import { poll, READABLE } from "../../ffi/descriptors.ts";
import { currentTime } from "../base/clock.ts";
import { Timers } from "../base/timers.ts";

/** A signal that comes just before the sleep is seen only after it. */
const LONGEST_SLEEP_SECONDS = 0.05;
/** While promises are pending too, sleeps grow from the first to the second of these as nothing happens. */
const ASYNC_SLEEP_SECONDS = { least: 0.0002, most: 0.008 } as const;

/** A turn of the event loop costs as much as the rest of our work for a task, so it is not taken every time. */
const YIELD_PERIOD_SECONDS = 0.02;

/** The half of an entry that says what is watched for. `poll` sets the other half. */
const WANTED_EVENTS = 0xffff;

export class Reactor {
  /** How many things wait on the runtime's own event loop, which does not run during a sleep on descriptors. */
  asyncWork = 0;
  private entries = new Int32Array(64);
  private readonly handlers: (() => void)[] = [];
  private readonly positions: number[] = [];
  private readonly timers = new Timers();
  private wakeSleeper: (() => void) | undefined;
  private isWoken = false;
  private wakes = 0;
  private wakesBeforeWait = 0;
  private wokenAt = 0;
  private yieldAt = 0;

  /** The handler may be called when the descriptor is not ready after all. A descriptor has one handler. */
  watch(fd: number, onReady: () => void, events: number = READABLE): void {
    const position = this.handlers.push(onReady) - 1;
    if (2 * position === this.entries.length) this.entries = Int32Array.of(...this.entries, ...this.entries);
    this.entries[2 * position] = fd;
    this.entries[2 * position + 1] = events;
    this.positions[fd] = position;
  }

  unwatch(fd: number): void {
    const position = this.positions[fd]!;
    const lastHandler = this.handlers.pop()!;
    const last = this.handlers.length;
    if (position === last) return;
    this.handlers[position] = lastHandler;
    this.entries.copyWithin(2 * position, 2 * last, 2 * last + 2);
    this.positions[this.entries[2 * position]!] = position;
  }

  after(seconds: number, action: () => void): void {
    this.timers.add(currentTime() + seconds, action);
  }

  /** Whether `wake` was called during the last wait or just before it. */
  get wasWoken(): boolean {
    return this.wakes !== this.wakesBeforeWait;
  }

  /** Makes the next wait give signal handlers their turn. */
  heedSignals(): void {
    this.yieldAt = 0;
  }

  /** Call from a promise or callback that has left something for the main loop to do. */
  wake(): void {
    this.isWoken = true;
    this.wakes++;
    this.wakeSleeper?.();
  }

  /**
   * Sleeps until something happens or `wakeAt` comes, and calls the handlers. Await the result if there is one:
   * that is when signal handlers and promises get their turn.
   */
  wait(wakeAt: number): Promise<void> | undefined {
    const now = currentTime();
    if (this.isWoken) this.wokenAt = now;
    else this.wakesBeforeWait = this.wakes;
    let seconds = this.isWoken
      ? 0
      : Math.max(0, Math.min(wakeAt, this.timers.nextAt, now + LONGEST_SLEEP_SECONDS) - now);
    this.isWoken = false;
    if (this.asyncWork > 0) {
      if (this.handlers.length === 0 && seconds > 0) return this.sleepInEventLoop(seconds).then(() => this.react(0));
      const { least, most } = ASYNC_SLEEP_SECONDS;
      seconds = Math.min(seconds, most, Math.max(least, (now - this.wokenAt) / 8));
    }
    const ready = seconds > 0 || this.handlers.length > 0 ? poll(this.entries, this.handlers.length, seconds) : 0;
    const isInterrupted = ready < 0;
    if (!isInterrupted && this.asyncWork === 0 && currentTime() < this.yieldAt) return void this.react(ready);
    return new Promise(setImmediate).then(() => {
      this.yieldAt = currentTime() + YIELD_PERIOD_SECONDS;
      this.react(ready);
    });
  }

  private react(ready: number): void {
    if (ready > 0) this.callHandlers();
    if (this.timers.nextAt !== Infinity) this.timers.runDue(currentTime());
  }

  private sleepInEventLoop(seconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.wakeSleeper?.(), seconds * 1000);
      this.wakeSleeper = () => {
        clearTimeout(timer);
        this.wakeSleeper = undefined;
        this.isWoken = false;
        this.wokenAt = currentTime();
        resolve();
      };
    });
  }

  /** From the end, so that an entry moved by `unwatch` has been seen already. */
  private callHandlers(): void {
    for (let position = this.handlers.length - 1; position >= 0; position--) {
      if (position >= this.handlers.length || this.entries[2 * position + 1]! <= WANTED_EVENTS) continue;
      this.entries[2 * position + 1]! &= WANTED_EVENTS;
      this.handlers[position]!();
    }
  }
}
