// Starts processes with posix_spawn, where the C routine cannot be compiled: under Deno, and before Linux 3.17.
import { Buffer } from "node:buffer";
import process from "node:process";
import { closeRaw, openRaw, writeRaw } from "./descriptors.ts";
import { SystemError } from "./errno.ts";
import { isOldSystemFaked, markDescriptorsCloseOnExec } from "./inheritance.ts";
import { memoryLimits, ulimitCommand, withUserLimits } from "./limits.ts";
import type { NativeFunction, Signature } from "./native.ts";
import { cString, runtime } from "./runtime.ts";
import type { SpawnRequest, Starter } from "./starter.ts";
import { ExecArguments, NativeString } from "./strings.ts";

const OWN_GROUP = 2;
const DEFAULT_SIGNALS = 4;
const EMPTY_SIGNAL_MASK = 8;
const USE_VFORK = 0x40;
const KILL_AND_STOP = [9, 19];
/** glibc keeps these for its threads. */
const GLIBC_SIGNALS = [32, 33];

function optional(name: string, args: Signature["args"]): NativeFunction | undefined {
  try {
    return isOldSystemFaked ? undefined : runtime.open("libc.so.6", { [name]: { args, returns: "int" } })[name];
  } catch {
    return undefined;
  }
}

/**
 * A sigset_t. Before glibc 2.24 the child exits with 127 if it is asked to reset a signal that cannot be reset. From
 * 2.24 on, it leaves glibc's own signals ignored unless they are in the set.
 */
function signalsToReset(glibcVersion: string): BigUint64Array {
  const isOld = glibcVersion.localeCompare("2.24", "en", { numeric: true }) < 0;
  const set = new BigUint64Array(16).fill(~0n, 0, 1);
  for (const signal of [...KILL_AND_STOP, ...isOld ? GLIBC_SIGNALS : []]) set[0]! &= ~(1n << BigInt(signal - 1));
  return set;
}

/** Makes the process the kernel's first choice when memory runs out. Where that is not allowed, it runs all the same. */
function raiseOomScore(pid: number): void {
  const fd = openRaw(cString(`/proc/${pid}/oom_score_adj`), true);
  if (fd < 0) return;
  writeRaw(fd, Buffer.from("1000"));
  closeRaw(fd);
}

function inFolder<T>(folder: string, action: () => T): T {
  const home = process.cwd();
  process.chdir(folder);
  try {
    return action();
  } finally {
    process.chdir(home);
  }
}

/** posix_spawn sets no limits, so a shell sets them and becomes the program. */
function commandOf({ path, argv, memoryLimit }: SpawnRequest): Pick<SpawnRequest, "path" | "argv"> {
  if (!memoryLimit) return { path, argv };
  const script = [...memoryLimits(memoryLimit).map(ulimitCommand), 'exec "$@"'].join(" && ");
  return { path: new NativeString("/bin/sh"), argv: ["sh", "-c", script, "sh", path.text, ...argv.slice(1)] };
}

export function posixStarter(): Starter {
  const libc = runtime.open("libc.so.6", {
    gnu_get_libc_version: { args: [], returns: "word" },
    posix_spawn: { args: ["bytes", "word", "bytes", "bytes", "word", "word"], returns: "int" },
    posix_spawn_file_actions_init: { args: ["bytes"], returns: "int" },
    posix_spawn_file_actions_destroy: { args: ["bytes"], returns: "int" },
    posix_spawn_file_actions_adddup2: { args: ["bytes", "int", "int"], returns: "int" },
    posix_spawnattr_init: { args: ["bytes"], returns: "int" },
    posix_spawnattr_setflags: { args: ["bytes", "int"], returns: "int" },
    posix_spawnattr_setsigdefault: { args: ["bytes", "bytes"], returns: "int" },
  });
  // From glibc 2.34 and 2.29.
  const addCloseFrom = optional("posix_spawn_file_actions_addclosefrom_np", ["bytes", "int"]);
  const addChangeFolder = optional("posix_spawn_file_actions_addchdir_np", ["bytes", "bytes"]);
  const actions = new Uint8Array(new ArrayBuffer(128));
  const attributes = new Uint8Array(new ArrayBuffer(512));
  const pid = new Int32Array(1);
  const strings = new ExecArguments();
  const check = (errno: number): void => {
    if (errno !== 0) throw new SystemError(errno);
  };

  libc.posix_spawnattr_init(attributes);
  libc.posix_spawnattr_setflags(attributes, OWN_GROUP | DEFAULT_SIGNALS | EMPTY_SIGNAL_MASK | USE_VFORK);
  libc.posix_spawnattr_setsigdefault(attributes, signalsToReset(runtime.readString(libc.gnu_get_libc_version())));

  return (request) => {
    const { fds, cwd, lifeline } = request;
    const { path, argv } = commandOf(request);
    const envp = strings.envp(request.environment, request.addedVariables);
    const start = (): number =>
      withUserLimits(() => libc.posix_spawn(pid, path.address, actions, attributes, strings.argv(argv), envp));
    libc.posix_spawn_file_actions_init(actions);
    try {
      fds.forEach((source, target) => check(libc.posix_spawn_file_actions_adddup2(actions, source, target)));
      if (addCloseFrom) check(addCloseFrom(actions, fds.length));
      else markDescriptorsCloseOnExec();
      if (cwd !== undefined && addChangeFolder) check(addChangeFolder(actions, cString(cwd)));
      check(cwd === undefined || addChangeFolder ? start() : inFolder(cwd, start));
      lifeline.tieTo(pid[0]!);
      raiseOomScore(pid[0]!);
      return pid[0]!;
    } finally {
      libc.posix_spawn_file_actions_destroy(actions);
    }
  };
}
