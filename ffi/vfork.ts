// A leaner posix_spawn. glibc's maps a stack and makes over a hundred sigaction calls for every process, which is a
// seventh of the cost of a short task. JavaScript cannot run between vfork and exec, so the child follows a chain of
// ucontexts instead, each of which calls one libc function and links to the next. The child also ties its own
// lifeline, which after posix_spawn is left undone if drover is killed while the program is being loaded.
import process from "node:process";
import type { Lifeline } from "./descriptors.ts";
import { lastErrno, SystemError } from "./errno.ts";
import { isSignalIgnored } from "./process.ts";
import { cString, runtime } from "./runtime.ts";

const CLOSE_RANGE = 436;
const LAST_FD = 0x7fffffff;
const SET_MASK = 2;
const SET_OWNER = 15;
const OWNER_IS_GROUP = 2;
/** CLONE_VM, CLONE_VFORK, CLONE_PARENT_SETTID and SIGCHLD at exit. */
const CLONE_FLAGS = 0x100 | 0x4000 | 0x100000 | 17;
const FIRST_TIE_STEP = 1;
const FOLDER_STEP = 3;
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
    clone: { args: ["word", "word", "int", "word", "word"], returns: "int" },
    getcontext: { args: ["word"], returns: "int" },
    makecontext: { args: ["word", "word", "int", "word", "word", "word", "word"], returns: "void" },
    sigprocmask: { args: ["int", "bytes", "word"], returns: "int" },
    syscall: { args: ["word", "word", "word", "word"], returns: "word" },
    waitpid: { args: ["int", "word", "int"], returns: "int" },
    __errno_location: { args: [], returns: "word" },
  });
}

type Step = [name: string, ...args: number[]];

/** Starts processes of one shape: so many descriptors, and a working folder of their own or not. */
export class Vforker {
  private readonly libc = openLibc();
  private readonly failure = new Int32Array(new ArrayBuffer(4));
  /** A struct f_owner_ex. The kernel puts the child's pid in it before the child runs. */
  private readonly owner = new Int32Array(new ArrayBuffer(8)).fill(OWNER_IS_GROUP);
  private readonly ownerAddress = runtime.addressOf(this.owner);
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
  static create(fdCount: number, changesFolder: boolean): Vforker | undefined {
    const isUsable = process.arch === "x64" && openLibc().syscall(CLOSE_RANGE, LAST_FD, LAST_FD, 0) === 0;
    const vforker = isUsable ? new Vforker(fdCount, changesFolder) : undefined;
    return vforker?.isLaidOutAsExpected() ? vforker : undefined;
  }

  private constructor(fdCount: number, changesFolder: boolean) {
    const { libc } = this;
    // exec resets handled signals but not ignored ones, and each context restores the mask that it was made under.
    libc.sigprocmask(SET_MASK, new Uint8Array(128), 0);
    const ignored = Array.from({ length: 64 }, (_, at) => at + 1).filter(isSignalIgnored);
    const steps: Step[] = [
      ["setpgid", 0, 0],
      ["fcntl"],
      ["fcntl"],
      ...changesFolder ? [["fchdir"] as Step] : [],
      ...ignored.map((signal): Step => ["signal", signal, 0]),
      ...new Array<Step>(fdCount).fill(["dup2"]),
      ["syscall", CLOSE_RANGE, fdCount, LAST_FD, 0],
      ["execve"],
      // Reached only if exec fails. Until the child ends it shares our memory, errno included.
      ["memcpy", runtime.addressOf(this.failure), libc.__errno_location(), 4],
      ["_exit", 127],
    ];
    this.firstDup = steps.findIndex(([name]) => name === "dup2");
    this.exec = this.firstDup + fdCount + 1;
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

  /** The arguments of execve are addresses. No descriptor may be below their count. Returns the pid. */
  spawn(path: number, argv: number, envp: number, fds: readonly number[], { ends }: Lifeline, folder: number): number {
    for (let end = 0; end < 2; end++) this.remake(FIRST_TIE_STEP + end, ends[end]!, SET_OWNER, this.ownerAddress);
    if (folder >= 0) this.remake(FOLDER_STEP, folder, 0, 0);
    for (let target = 0; target < fds.length; target++) this.remake(this.firstDup + target, fds[target]!, target, 0);
    this.remake(this.exec, path, argv, envp);
    for (let step = 0; step < this.functions.length; step++) {
      this.halves[step * STEP_BYTES / 4 + RETURN_ADDRESS_HALF] = this.returnAddress[0]!;
      this.halves[step * STEP_BYTES / 4 + RETURN_ADDRESS_HALF + 1] = this.returnAddress[1]!;
    }
    const stack = this.base + this.memory.byteLength;
    const pid = this.libc.clone(this.enter, stack, CLONE_FLAGS, this.base, this.ownerAddress + 4);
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
