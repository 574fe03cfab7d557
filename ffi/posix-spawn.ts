// Starts processes with posix_spawn, where the C routine cannot be compiled: under Deno, and before Linux 3.17.
import { Buffer } from "node:buffer";
import { accessSync, constants } from "node:fs";
import { resolve } from "node:path";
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

/**
 * posix_spawn sets no limits, and before glibc 2.29 no working folder, so a shell sets them and becomes the program.
 * Changing drover's own folder for a moment would not do: its other threads use relative paths all the while.
 */
function commandOf({ path, argv, memoryLimit }: SpawnRequest, folder?: string): Pick<SpawnRequest, "path" | "argv"> {
  if (!memoryLimit && folder === undefined) return { path, argv };
  const steps = memoryLimit ? memoryLimits(memoryLimit).map(ulimitCommand) : [];
  const script = [...steps, ...folder === undefined ? [] : ['cd -P "$0"'], 'exec "$@"'].join(" && ");
  const zeroth = folder === undefined ? "sh" : resolve(folder);
  return { path: new NativeString("/bin/sh"), argv: ["sh", "-c", script, zeroth, path.text, ...argv.slice(1)] };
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
    const shellFolder = addChangeFolder ? undefined : cwd;
    // The shell would say the same, but as the task's own failure.
    if (shellFolder !== undefined) accessSync(`${shellFolder}/.`, constants.X_OK);
    const { path, argv } = commandOf(request, shellFolder);
    const envp = strings.envp(request.environment, request.addedVariables);
    libc.posix_spawn_file_actions_init(actions);
    try {
      fds.forEach((source, target) => check(libc.posix_spawn_file_actions_adddup2(actions, source, target)));
      if (addCloseFrom) check(addCloseFrom(actions, fds.length));
      else markDescriptorsCloseOnExec();
      if (cwd !== undefined && addChangeFolder) check(addChangeFolder(actions, cString(cwd)));
      check(withUserLimits(() => libc.posix_spawn(pid, path.address, actions, attributes, strings.argv(argv), envp)));
      lifeline.tieTo(pid[0]!);
      raiseOomScore(pid[0]!);
      return pid[0]!;
    } finally {
      libc.posix_spawn_file_actions_destroy(actions);
    }
  };
}
