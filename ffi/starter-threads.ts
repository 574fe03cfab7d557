// Starts processes from other threads. A start holds its thread until execve, for longer the more descriptors drover has
// and the slower the file system is, so one thread cannot keep a large host busy with short tasks.
import { makeNonBlocking, openPipe, type Pipe, readRaw, writeRaw } from "./descriptors.ts";
import { canCloseRange, markDescriptorsCloseOnExec } from "./inheritance.ts";
import type { SpawnRequest } from "./starter.ts";
import { setAddress } from "./strings.ts";
import { NativeRequest, startRoutine } from "./vfork.ts";

/** One request runs and one waits, so that a thread has work while the caller is busy. */
const REQUESTS_PER_THREAD = 2;

/** The threads last as long as the process, and serve every run in it. */
let requestPipe: Pipe | undefined;
let threadCount = 0;
/** A thread may be reading these, so they must not be collected even if their run is abandoned. */
const inUse = new Set<NativeRequest>();

export class StarterThreads {
  private readonly replies = openPipe();
  private readonly requests: NativeRequest[];
  private readonly callbacks: ((pid: number | undefined) => void)[] = [];
  private readonly unused: number[];
  private readonly address = new Int32Array(2);
  private readonly addressBytes = new Uint8Array(this.address.buffer);
  private readonly reply = new Int32Array(1);
  private readonly replyBytes = new Uint8Array(this.reply.buffer);

  /** Undefined if not even one thread can be had. */
  static create(wanted: number): StarterThreads | undefined {
    const routine = startRoutine();
    while (threadCount < wanted && routine?.addThread((requestPipe ??= openPipe()).readEnd)) threadCount++;
    return threadCount > 0 ? new StarterThreads(threadCount * REQUESTS_PER_THREAD) : undefined;
  }

  private constructor(size: number) {
    makeNonBlocking(this.replies.readEnd);
    this.requests = Array.from({ length: size }, () => new NativeRequest());
    this.unused = [...this.requests.keys()];
  }

  /** Becomes readable when `collect` has something to do. */
  get replyFd(): number {
    return this.replies.readEnd;
  }

  get pending(): number {
    return this.requests.length - this.unused.length;
  }

  get isFull(): boolean {
    return this.unused.length === 0;
  }

  /**
   * Returns false if it cannot take the request. Otherwise `collect` calls back later, with no pid if the start failed.
   * The request's descriptors must stay open until then.
   */
  submit(request: SpawnRequest, callback: (pid: number | undefined) => void): boolean {
    if (this.isFull || request.fds.some((fd) => fd < request.fds.length)) return false;
    if (!canCloseRange) markDescriptorsCloseOnExec();
    const number = this.unused.at(-1)!;
    const native = this.requests[number]!;
    native.fill(request);
    native.replyTo(this.replies.writeEnd, number);
    setAddress(this.address, 0, native.address);
    if (writeRaw(requestPipe!.writeEnd, this.addressBytes) < 0) return false;
    this.unused.pop();
    this.callbacks[number] = callback;
    inUse.add(native);
    return true;
  }

  collect(): void {
    while (this.pending > 0 && readRaw(this.replyFd, this.replyBytes) > 0) {
      const number = this.reply[0]!;
      const native = this.requests[number]!;
      inUse.delete(native);
      this.unused.push(number);
      this.callbacks[number]!(native.result > 0 ? native.result : undefined);
    }
  }
}
