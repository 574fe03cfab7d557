// Threads that run one program, made when needed and used again. One that crashes or is ended costs only its request.
import process from "node:process";
import type { Worker } from "node:worker_threads";
import type { Pipe } from "../../../ffi/descriptors.ts";
import { threadEntry } from "../../../ffi/layout.ts";
import type { Reactor } from "../reactor.ts";
import { clearBell, openBell } from "./bell.ts";
import { Channel, type Posted, type ThreadSetup, Turn, Word } from "./channel.ts";

/** Exactly one of `answered` and `crashed` is called, unless the thread is ended first. */
export interface Asker<Answer, Note> {
  answered(answer: Answer): void;
  noted(note: Note): void;
  /** With what was thrown outside any request's own code, or else with the thread's exit code. */
  crashed(error: unknown, exitCode: number): void;
}

/** Never closed: a thread that is being ended may still write, and the number must not be another file's by then. */
const spareBells: Pipe[] = [];

/** The module is slow to load, and most runs start no such thread. */
function workerThreads(): typeof import("node:worker_threads") {
  return process.getBuiltinModule("node:worker_threads");
}

export class Thread<Request, Answer, Note> {
  isTaken = true;
  private isOver = false;
  private readonly worker: Worker;
  private readonly channel: Channel;
  private asker: Asker<Answer, Note> | undefined;
  private received = 0;

  constructor(entry: string, bell: number | undefined, private readonly onEnd: () => void) {
    const { MessageChannel, Worker } = workerThreads();
    const { port1, port2: port } = new MessageChannel();
    this.channel = new Channel(port1);
    const workerData: ThreadSetup = { memory: this.channel.memory, port, bell };
    this.worker = new Worker(threadEntry(entry), { workerData, transferList: [port] });
    this.worker.on("error", (error) => this.crash(error, 1)).on("exit", (code) => this.crash(undefined, code));
    if (bell === undefined) port1.on("message", (posted) => this.deliver(posted));
  }

  /** Returns the thread to the idle list. */
  release(): void {
    this.isTaken = false;
  }

  /** One request at a time. `shared` reaches the handler without being packed. */
  ask(request: Request, asker: Asker<Answer, Note>, shared?: unknown): void {
    if (this.isOver) return asker.crashed(undefined, 1);
    const { channel } = this;
    const turn = channel.send(request, false, shared !== undefined, shared) ? Turn.asked : Turn.askedByPort;
    this.asker = asker;
    Atomics.store(channel.words, Word.turn, turn);
    Atomics.notify(channel.words, Word.turn);
  }

  /** Hands over what the thread has sent. */
  collect(): void {
    const { channel } = this;
    // Read the answer's flag first: the thread counts all its notes before it answers, so none can then be missed.
    const isAnswered = this.asker && Atomics.load(channel.words, Word.turn) === Turn.answered;
    // Counted once, or a thread that never stops sending would keep the rank here.
    for (const count = Atomics.load(channel.words, Word.posted); this.received < count;) {
      const posted = workerThreads().receiveMessageOnPort(channel.port);
      if (!posted) break;
      this.deliver(posted.message);
    }
    if (isAnswered) this.answer(channel.read());
  }

  /** Stops it wherever it is. Notes that it has sent are still delivered. */
  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    const { asker } = this;
    this.asker = asker && { answered: () => {}, noted: (note) => asker.noted(note), crashed: () => {} };
    void this.worker.terminate();
    this.collect();
    this.asker = undefined;
    this.channel.port.close();
    this.onEnd();
  }

  private deliver(posted: Posted): void {
    this.received++;
    if (posted.isAnswer) this.answer(this.channel.read(posted));
    else this.asker?.noted(this.channel.read(posted));
  }

  private answer(answer: Answer): void {
    const { asker } = this;
    this.asker = undefined;
    asker?.answered(answer);
  }

  private crash(error: unknown, exitCode: number): void {
    const { asker } = this;
    this.end();
    asker?.crashed(error, exitCode);
  }
}

/** `entry` is a module that calls `serve`. A runner gives its reactor; without one, answers come by the event loop. */
export class Threads<Request, Answer, Note> {
  private threads: Thread<Request, Answer, Note>[] = [];
  private readonly bell: Pipe | undefined;

  constructor(private readonly entry: string, private readonly reactor?: Reactor) {
    if (!reactor) return;
    const bell = this.bell = spareBells.pop() ?? openBell();
    reactor.watch(bell.readEnd, () => {
      clearBell(bell);
      for (const thread of this.threads) thread.collect();
    });
  }

  /** An idle thread, which is the caller's until released or ended. */
  take(): Thread<Request, Answer, Note> {
    const idle = this.threads.find((thread) => !thread.isTaken);
    if (idle) {
      idle.isTaken = true;
      return idle;
    }
    const thread: Thread<Request, Answer, Note> = new Thread(this.entry, this.bell?.writeEnd, () => {
      this.threads = this.threads.filter((other) => other !== thread);
      this.reactor?.wake();
    });
    this.threads.push(thread);
    return thread;
  }

  close(): void {
    for (const thread of this.threads) thread.end();
    if (!this.bell) return;
    this.reactor!.unwatch(this.bell.readEnd);
    spareBells.push(this.bell);
  }
}
