// The TypeScript side of the C routine in start.c. Unlike posix_spawn it behaves the same on every glibc, and the child
// itself ties its lifeline and sets its limits.
import { SystemError } from "./errno.ts";
import { isOldSystemFaked } from "./inheritance.ts";
import { memoryLimits, type ResourceLimit, taskLimits } from "./limits.ts";
import { runtime } from "./runtime.ts";
import SOURCE from "./start.c" with { type: "text" };
import type { SpawnRequest, Starter } from "./starter.ts";
import { ExecArguments, NativeString, setAddress } from "./strings.ts";

/** Where the fields of `struct Request` are, in units of four bytes. */
const Field = {
  path: 0,
  argv: 2,
  envp: 4,
  folder: 6,
  limits: 8,
  limitCount: 10,
  result: 11,
  replyFd: 12,
  number: 13,
  lifeline: 14,
  fdCount: 16,
  fds: 17,
} as const;
const LONGS_PER_LIMIT = 3;

/** An array of `struct Limit`. */
function encodeLimits(limits: readonly ResourceLimit[]): BigUint64Array {
  const longs = new BigUint64Array(new ArrayBuffer(8 * LONGS_PER_LIMIT * limits.length));
  longs.set(limits.flatMap(({ resource, soft, hard }) => [BigInt(resource), soft, hard]));
  return longs;
}

/** A `struct Request`, which is used again and again. It holds on to all the memory that the struct points to. */
export class NativeRequest {
  address = 0;
  private fields = new Int32Array(0);
  private readonly strings = new ExecArguments();
  private readonly usualLimits = encodeLimits(taskLimits());
  private limits = this.usualLimits;
  private path: NativeString | undefined;
  private folder: NativeString | undefined;

  /** The pid, or an errno negated. */
  get result(): number {
    return this.fields[Field.result]!;
  }

  fill({ path, argv, environment, addedVariables, cwd, fds, lifeline, memoryLimit }: SpawnRequest): void {
    if (this.fields.length < Field.fds + fds.length) {
      this.fields = new Int32Array(new ArrayBuffer(4 * (Field.fds + fds.length)));
      this.address = runtime.addressOf(this.fields);
    }
    const { fields, strings } = this;
    this.path = path;
    this.folder = cwd === undefined ? undefined : new NativeString(cwd);
    this.limits = memoryLimit ? encodeLimits([...taskLimits(), ...memoryLimits(memoryLimit)]) : this.usualLimits;
    setAddress(fields, Field.path, this.path.address);
    setAddress(fields, Field.argv, strings.argv(argv));
    setAddress(fields, Field.envp, strings.envp(environment, addedVariables));
    setAddress(fields, Field.folder, this.folder?.address ?? 0);
    setAddress(fields, Field.limits, this.limits.length > 0 ? runtime.addressOf(this.limits) : 0);
    fields[Field.limitCount] = this.limits.length / LONGS_PER_LIMIT;
    fields.set(lifeline.ends, Field.lifeline);
    fields[Field.fdCount] = fds.length;
    fields.set(fds, Field.fds);
  }

  /** A starter thread writes `number` to `fd` when it is done with the request. */
  replyTo(fd: number, number: number): void {
    this.fields[Field.replyFd] = fd;
    this.fields[Field.number] = number;
  }
}

export interface StartRoutine {
  /** Starts a process from the calling thread. */
  readonly start: Starter;
  /** Makes a thread that serves the requests whose addresses are written to a pipe. Returns whether it could. */
  addThread(requestsFd: number): boolean;
}

function compile(): StartRoutine | undefined {
  const compiled = runtime.compileC?.(SOURCE, {
    set_up: { args: ["word", "word", "word"], returns: "void" },
    start: { args: ["word"], returns: "void" },
    add_thread: { args: ["word", "int"], returns: "int" },
  });
  if (!compiled) return undefined;
  const { functions, addressIn } = compiled;
  functions.set_up(...["vfork", "syscall", "__errno_location"].map((name) => addressIn("libc.so.6", name)));
  const native = new NativeRequest();
  return {
    start(request) {
      native.fill(request);
      functions.start(native.address);
      if (native.result < 0) throw new SystemError(-native.result);
      return native.result;
    },
    addThread: (requestsFd) => functions.add_thread(addressIn("libpthread.so.0", "pthread_create"), requestsFd) === 0,
  };
}

let loaded: { routine: StartRoutine | undefined } | undefined;

/** Undefined if the runtime cannot compile C here. */
export function startRoutine(): StartRoutine | undefined {
  return (loaded ??= { routine: isOldSystemFaked ? undefined : compile() }).routine;
}
