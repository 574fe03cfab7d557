// One run of a module, on its thread.
import { closeSync, openSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { WASI } from "@wasmer/wasi";
import { causeOf, DroverError, trying } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import { CHUNK_BYTES } from "../../engine/protocol/messages.ts";
import { fileCalls } from "./file-calls.ts";
import { Folder } from "./folder.ts";
import { type Calls, GuestMemory } from "./guest.ts";
import { missingImports } from "./modules.ts";
import { Control, type Ending, type ModuleOutput, type Order, type Shared, WASI_NAMESPACE } from "./order.ts";
import { sleepCall } from "./sleep-call.ts";
import { runStoppable } from "./stoppable.ts";
import { type Sink, streamCalls } from "./stream-calls.ts";

/** What a shell reports for a program that aborted. */
const TRAP_EXIT_CODE = 134;
/** Far above the module's files, which are numbered as they are opened. */
const FIRST_PIPE_FD = 1_000_000_000;
/** A module that writes faster than the rank can store waits. */
const MOST_UNREAD_BYTES = 4 * CHUNK_BYTES;
const STOP_CHECK_MS = 20;

/** Thrown through the module's code to end it. */
class Halt {
  constructor(readonly ending: Ending) {}
}

function describeTrap(error: Error): string {
  return `trap: ${error.message.replace(/\s*\((evaluating|near) .*|\.$/s, "").toLowerCase()}`;
}

export class ModuleRun {
  private readonly guest = new GuestMemory();
  private readonly folder: Folder;
  private readonly descriptors = new Map<string, number>();
  private readonly wasi: WASI;
  private halt: unknown;

  constructor(
    private readonly order: Order,
    private readonly shared: Shared,
    private readonly note: (written: ModuleOutput) => void,
  ) {
    const pipes = Object.fromEntries(order.pipes.map((name, at) => [name, `${FIRST_PIPE_FD + at}`]));
    this.wasi = new WASI({ args: order.argv, env: { ...order.env, ...pipes, PWD: "/" } });
    this.folder = new Folder(order, this.wasi.fs);
  }

  /** Throws if drover, and not the module, has to end the task. */
  run(): Ending {
    const { folder, order } = this;
    try {
      folder.load();
      const ending = this.execute(this.instantiate());
      ending.peakMemory = Math.ceil(this.guest.memory!.buffer.byteLength / 2 ** 20);
      if (ending.exitCode === undefined) return ending;
      folder.save();
      if (ending.exitCode === 0) {
        folder.readSources().forEach((bytes, at) => bytes && this.send(2 + order.pipes.length + at, bytes));
      } else if (folder.undeclared !== undefined) {
        const hint = `it looked for ${folder.undeclared}, which is not among its inputs`;
        ending.reason = ending.reason ? `${ending.reason}; ${hint}` : hint;
      }
      return ending;
    } catch (error) {
      if (error instanceof Halt) return error.ending;
      throw error;
    } finally {
      this.descriptors.forEach((fd) => closeSync(fd));
    }
  }

  /** After `run` has returned. */
  free(): void {
    this.wasi.free();
    this.folder.fs.free();
  }

  private instantiate(): WebAssembly.Instance {
    const { order: { argv, stdin, cwd }, shared: { module }, folder, wasi } = this;
    if (stdin !== undefined) {
      trying(`read ${stdin}`, () => {
        folder.claim(statSync(resolve(cwd, stdin)).size);
        wasi.setStdinBuffer(readFileSync(resolve(cwd, stdin)));
      });
    }
    const imports = WebAssembly.Module.imports(module);
    // It refuses a module that imports nothing.
    const wasmer = imports.length > 0 ? (wasi.getImports(module) as Record<string, Calls>)[WASI_NAMESPACE]! : {};
    const calls = this.callsOver(wasmer);
    const missing = imports.filter(({ name }) => !Object.hasOwn(calls, name));
    const instance = trying(`run ${argv[0]}`, () => {
      if (missing.length > 0) throw new Error(missingImports(missing).message);
      const guarded = imports.map(({ name }) => [name, this.guarded(name, calls[name]!)]);
      return new WebAssembly.Instance(module, { [WASI_NAMESPACE]: Object.fromEntries(guarded) });
    });
    this.guest.memory = instance.exports.memory as WebAssembly.Memory;
    return imports.length > 0 ? wasi.instantiate(instance, {}) : instance;
  }

  private callsOver(wasmer: Calls): Calls {
    const { order: { stdout, stderr, pipes }, guest } = this;
    const sinks = new Map([[1, this.sinkFor(0, stdout)], [2, this.sinkFor(1, stderr)]]);
    pipes.forEach((_, at) => sinks.set(FIRST_PIPE_FD + at, this.sinkFor(2 + at)));
    const files = { ...wasmer, ...fileCalls(wasmer, guest, this.folder) };
    return {
      ...files,
      ...streamCalls(files, guest, sinks),
      ...sleepCall(guest, (milliseconds) => {
        Atomics.wait(this.shared.control, Control.isStopped, 0, milliseconds);
      }),
      proc_exit(code: number): never {
        // A process keeps the low byte alone, but a failure must not turn into a success.
        throw new Halt({ exitCode: code & 0xff || Number(code !== 0) });
      },
    };
  }

  /** Whatever a call throws ends the module, even one that catches exceptions. */
  private guarded(name: string, call: Calls[string]): Calls[string] {
    return (...args) => {
      this.check();
      try {
        const errno = call(...args);
        this.check();
        return errno;
      } catch (error) {
        const isOurs = error instanceof Halt || error instanceof DroverError;
        const cause = error instanceof RangeError ? "was given an address outside its memory" : "is not supported";
        throw this.halt = isOurs ? error : new DroverError(`its call of ${name} ${cause}`);
      }
    };
  }

  private check(): void {
    if (Atomics.load(this.shared.control, Control.isStopped)) this.halt ??= new Halt({});
    if (this.halt) throw this.halt;
  }

  private execute(instance: WebAssembly.Instance): Ending {
    try {
      runStoppable(instance, () => this.check());
    } catch (error) {
      const reason = error instanceof Error ? describeTrap(error) : "it threw an exception that nothing caught";
      this.halt ??= new Halt({ exitCode: TRAP_EXIT_CODE, reason });
    }
    if (this.halt instanceof Halt) return this.halt.ending;
    if (this.halt) throw new DroverError(causeOf(this.halt));
    return { exitCode: 0 };
  }

  private sinkFor(stream: number, file?: string): Sink {
    if (file === undefined) return (bytes) => this.send(stream, bytes);
    const fd = this.descriptors.get(file) ??
      trying(`write ${file}`, () => openSync(resolve(this.order.cwd, file), "w"));
    this.descriptors.set(file, fd);
    return (bytes) => trying(`write ${file}`, () => writeAll(fd, bytes));
  }

  private send(stream: number, bytes: Uint8Array): void {
    const { control } = this.shared;
    let at = 0;
    do {
      for (let unread; (unread = Atomics.load(control, Control.unreadBytes)) > MOST_UNREAD_BYTES;) {
        if (Atomics.load(control, Control.isStopped)) throw new Halt({});
        Atomics.wait(control, Control.unreadBytes, unread, STOP_CHECK_MS);
      }
      const chunk = bytes.subarray(at, at += CHUNK_BYTES);
      Atomics.add(control, Control.unreadBytes, chunk.length);
      this.note([stream, chunk]);
    } while (at < bytes.length);
  }
}
