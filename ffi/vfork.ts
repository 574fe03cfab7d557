// A leaner posix_spawn. glibc's maps a stack and makes over a hundred sigaction calls for every process, which is a
// seventh of the cost of a short task. JavaScript cannot run between vfork and exec, so the child follows a chain of
// ucontexts instead, each of which calls one libc function and links to the next.
import process from "node:process";
import { lastErrno, SystemError } from "./errno.ts";
import { isSignalIgnored } from "./process.ts";
import { cString, runtime } from "./runtime.ts";

const CLOSE_RANGE = 436;
const LAST_FD = 0x7fffffff;
const SET_MASK = 2;
/** CLONE_VM, CLONE_VFORK and SIGCHLD at exit. */
const CLONE_FLAGS = 0x100 | 0x4000 | 17;
/** Each step owns a block: its ucontext_t, and above that its stack. */
const STEP_BYTES = 8192;
const CONTEXT_BYTES = 2048;
/** Where makecontext puts the return address that leads on to the next step. Taking that step overwrites it. */
const RETURN_ADDRESS_HALF = (STEP_BYTES - 24) / 4;
/** Offsets in a ucontext_t, in 64-bit words. */
const Field = { link: 1, stack: 2, stackSize: 4 } as const;

function openLibc() {
  return runtime.open("libc.so.6", {
    dlsym: { args: ["word", "bytes"], returns: "word" },
    clone: { args: ["word", "word", "int", "word"], returns: "int" },
    getcontext: { args: ["word"], returns: "int" },
    makecontext: { args: ["word", "word", "int", "word", "word", "word", "word"], returns: "void" },
    sigprocmask: { args: ["int", "bytes", "word"], returns: "int" },
    syscall: { args: ["word", "word", "word", "word"], returns: "word" },
    waitpid: { args: ["int", "word", "int"], returns: "int" },
    __errno_location: { args: [], returns: "word" },
  });
}

type Step = [name: string, ...args: number[]];

/** Starts processes that get just a stdin, a stdout and a stderr. */
export class Vforker {
  private readonly libc = openLibc();
  private readonly failure = new Int32Array(new ArrayBuffer(4));
  private readonly memory: BigUint64Array;
  private readonly halves: Uint32Array;
  private readonly returnAddress: Uint32Array;
  private readonly base: number;
  private readonly functions: number[];
  private readonly enter: number;
  private readonly firstDup: number;
  private readonly exec: number;
  /** The arguments that each step was last made with. Most stay the same from one process to the next. */
  private readonly made: number[] = [];

  /** Undefined where it was never tried, or where the kernel cannot close a range (before 5.9). Needs glibc 2.34. */
  static create(): Vforker | undefined {
    const isUsable = process.arch === "x64" && openLibc().syscall(CLOSE_RANGE, LAST_FD, LAST_FD, 0) === 0;
    const vforker = isUsable ? new Vforker() : undefined;
    return vforker?.isLaidOutAsExpected() ? vforker : undefined;
  }

  private constructor() {
    const { libc } = this;
    // exec resets handled signals but not ignored ones, and each context restores the mask that it was made under.
    libc.sigprocmask(SET_MASK, new Uint8Array(128), 0);
    const ignored = Array.from({ length: 64 }, (_, at) => at + 1).filter(isSignalIgnored);
    const steps: Step[] = [
      ["setpgid", 0, 0],
      ...ignored.map((signal): Step => ["signal", signal, 0]),
      ["dup2"],
      ["dup2"],
      ["dup2"],
      ["syscall", CLOSE_RANGE, 3, LAST_FD, 0],
      ["execve"],
      // Reached only if exec fails. Until the child ends it shares our memory, errno included.
      ["memcpy", runtime.addressOf(this.failure), libc.__errno_location(), 4],
      ["_exit", 127],
    ];
    this.firstDup = 1 + ignored.length;
    this.exec = this.firstDup + 4;
    this.functions = steps.map(([name]) => libc.dlsym(0, cString(name)));
    this.enter = libc.dlsym(0, cString("setcontext"));
    // The block after the last step is the stack that the child starts on.
    this.memory = new BigUint64Array(new ArrayBuffer((steps.length + 1) * STEP_BYTES));
    this.base = runtime.addressOf(this.memory);
    steps.forEach(([, first = 0, second = 0, third = 0, fourth = 0], step) => {
      const context = this.base + step * STEP_BYTES;
      const word = step * STEP_BYTES / 8;
      libc.getcontext(context);
      this.memory[word + Field.link] = BigInt(context + STEP_BYTES);
      this.memory[word + Field.stack] = BigInt(context + CONTEXT_BYTES);
      this.memory[word + Field.stackSize] = BigInt(STEP_BYTES - CONTEXT_BYTES);
      libc.makecontext(context, this.functions[step]!, 4, first, second, third, fourth);
    });
    this.halves = new Uint32Array(this.memory.buffer);
    this.returnAddress = this.halves.slice(RETURN_ADDRESS_HALF, RETURN_ADDRESS_HALF + 2);
  }

  /** The arguments of execve are addresses. The three descriptors must be above 2. Returns the pid. */
  spawn(path: number, argv: number, envp: number, fds: readonly number[]): number {
    for (let target = 0; target < 3; target++) this.remake(this.firstDup + target, fds[target]!, target, 0);
    this.remake(this.exec, path, argv, envp);
    for (let step = 0; step < this.functions.length; step++) {
      this.halves[step * STEP_BYTES / 4 + RETURN_ADDRESS_HALF] = this.returnAddress[0]!;
      this.halves[step * STEP_BYTES / 4 + RETURN_ADDRESS_HALF + 1] = this.returnAddress[1]!;
    }
    const pid = this.libc.clone(this.enter, this.base + this.memory.byteLength, CLONE_FLAGS, this.base);
    if (pid < 0) throw new SystemError(lastErrno());
    const errno = this.failure[0]!;
    if (errno === 0) return pid;
    this.failure[0] = 0;
    this.libc.waitpid(pid, 0, 0);
    throw new SystemError(errno);
  }

  /** The return address lies just below the link to the next step. */
  private isLaidOutAsExpected(): boolean {
    return this.memory[RETURN_ADDRESS_HALF / 2 + 1] === this.memory[Field.link] &&
      this.memory[RETURN_ADDRESS_HALF / 2] !== 0n;
  }

  private remake(step: number, first: number, second: number, third: number): void {
    const { made } = this;
    if (made[3 * step] === first && made[3 * step + 1] === second && made[3 * step + 2] === third) return;
    made[3 * step] = first;
    made[3 * step + 1] = second;
    made[3 * step + 2] = third;
    this.libc.makecontext(this.base + step * STEP_BYTES, this.functions[step]!, 4, first, second, third, 0);
  }
}
