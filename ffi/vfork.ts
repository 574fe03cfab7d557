// Starts processes with the C routine in start.c. Unlike posix_spawn it behaves the same on every glibc, and the child
// itself ties its lifeline and sets its limits.
import { errnoAddress, SystemError } from "./errno.ts";
import { memoryLimits, type ResourceLimit, taskLimits } from "./limits.ts";
import { cString, runtime } from "./runtime.ts";
import SOURCE from "./start.c" with { type: "text" };
import type { Starter } from "./starter.ts";
import { StringArray } from "./strings.ts";

/** An array of `struct Limit`. */
function encode(limits: readonly ResourceLimit[]): BigUint64Array {
  return BigUint64Array.from(limits.flatMap(({ resource, soft, hard }) => [BigInt(resource), soft, hard]));
}

/** Undefined if the runtime cannot compile C here. */
export function vforkStarter(): Starter | undefined {
  const routine = runtime.compileC?.(SOURCE, {
    link_libc: { args: ["word", "word", "word"], returns: "void" },
    start: { args: ["word", "word", "word", "bytes", "bytes", "bytes", "int"], returns: "int" },
  });
  if (!routine) return undefined;
  routine.functions.link_libc(routine.libcAddress("vfork"), routine.libcAddress("syscall"), errnoAddress);
  const { start } = routine.functions;
  const usualLimits = encode(taskLimits());
  const words = new StringArray();
  /** A `struct Descriptors`. */
  let descriptors = new Int32Array(0);

  return ({ path, argv, cwd, fds, lifeline, memoryLimit }, envp) => {
    if (descriptors.length < 3 + fds.length) descriptors = new Int32Array(3 + fds.length);
    descriptors.set(lifeline.ends);
    descriptors[2] = fds.length;
    descriptors.set(fds, 3);
    const limits = memoryLimit ? encode([...taskLimits(), ...memoryLimits(memoryLimit)]) : usualLimits;
    const folder = cwd === undefined ? null : cString(cwd);
    const count = limits.length / 3;
    const pid = start(path.address, words.fill(argv), envp, folder, descriptors, count > 0 ? limits : null, count);
    if (pid < 0) throw new SystemError(-pid);
    return pid;
  };
}
