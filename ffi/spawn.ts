// posix_spawn. The runtimes' own spawn gives sockets for pipes, and cannot close what libmpi has opened.
import { readdirSync } from "node:fs";
import process from "node:process";
import { closeRaw, duplicateAbove, type Lifeline, openRaw, setCloseOnExec } from "./descriptors.ts";
import { SystemError } from "./errno.ts";
import type { NativeFunction, Signature } from "./native.ts";
import { cString, runtime } from "./runtime.ts";
import { type Environment, type NativeString, StringArray } from "./strings.ts";
import { Vforker } from "./vfork.ts";

const libc = runtime.open("libc.so.6", {
  posix_spawn: { args: ["bytes", "word", "bytes", "bytes", "word", "word"], returns: "int" },
  posix_spawn_file_actions_init: { args: ["bytes"], returns: "int" },
  posix_spawn_file_actions_destroy: { args: ["bytes"], returns: "int" },
  posix_spawn_file_actions_adddup2: { args: ["bytes", "int", "int"], returns: "int" },
  posix_spawnattr_init: { args: ["bytes"], returns: "int" },
  posix_spawnattr_setflags: { args: ["bytes", "int"], returns: "int" },
  posix_spawnattr_setsigdefault: { args: ["bytes", "bytes"], returns: "int" },
});

/** DROVER_OLD_LIBC lets the tests take the paths that are meant for an older glibc or kernel. */
export const isOldSystemFaked: boolean = process.env.DROVER_OLD_LIBC !== undefined;

function optional(name: string, args: Signature["args"]): NativeFunction | undefined {
  try {
    return isOldSystemFaked ? undefined : runtime.open("libc.so.6", { [name]: { args, returns: "int" } })[name];
  } catch {
    return undefined;
  }
}

/** From glibc 2.34 and 2.29. */
const addCloseFrom = optional("posix_spawn_file_actions_addclosefrom_np", ["bytes", "int"]);
const addChangeFolder = optional("posix_spawn_file_actions_addchdir_np", ["bytes", "bytes"]);

const OWN_GROUP = 2;
const DEFAULT_SIGNALS = 4;
const EMPTY_SIGNAL_MASK = 8;
const USE_VFORK = 0x40;

const actions = new Uint8Array(new ArrayBuffer(128));
const attributes = new Uint8Array(new ArrayBuffer(512));
const pid = new Int32Array(1);
const words = new StringArray();
const MOST_LEAN_FDS = 16;
const vforkers = new Map<number, Vforker | undefined>();

libc.posix_spawnattr_init(attributes);
libc.posix_spawnattr_setflags(attributes, OWN_GROUP | DEFAULT_SIGNALS | EMPTY_SIGNAL_MASK | USE_VFORK);
libc.posix_spawnattr_setsigdefault(attributes, new Uint8Array(128).fill(0xff));

export interface SpawnRequest {
  readonly path: NativeString;
  readonly argv: readonly string[];
  readonly environment: Environment;
  readonly addedVariables: readonly string[];
  /** These become descriptors 0, 1, 2 and so on; the process gets no others. */
  readonly fds: readonly number[];
  readonly cwd: string | undefined;
  /** Is tied to the new group. */
  readonly lifeline: Lifeline;
}

function closeOthersOnExec(): void {
  try {
    for (const fd of readdirSync("/proc/self/fd").map(Number)) if (fd > 2) setCloseOnExec(fd);
  } catch {
    for (let fd = 3; fd < 1024; fd++) setCloseOnExec(fd);
  }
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

function vforkerFor(fdCount: number, changesFolder: boolean): Vforker | undefined {
  if (!addCloseFrom || fdCount > MOST_LEAN_FDS) return undefined;
  const shape = changesFolder ? -fdCount : fdCount;
  if (!vforkers.has(shape)) vforkers.set(shape, Vforker.create(fdCount, changesFolder));
  return vforkers.get(shape);
}

/** Starts a process in a group of its own, with every signal at its default, and returns its pid. */
export function spawn(request: SpawnRequest): number {
  const { path, cwd, lifeline } = request;
  const argv = words.fill(request.argv);
  const envp = request.environment.addressWith(request.addedVariables);
  const count = request.fds.length;
  const vforker = vforkerFor(count, cwd !== undefined);
  // The chain cannot stop at a failed step, so the folder is opened first. If that fails, posix_spawn will say why.
  const folder = vforker && cwd !== undefined ? openRaw(cString(`${cwd}/.`), false) : -1;
  const opened = folder >= 0 ? [folder] : [];
  try {
    // A source among the targets would be overwritten before its turn.
    const fds = request.fds.map((fd) => fd >= count ? fd : opened[opened.push(duplicateAbove(fd, count)) - 1]!);
    return vforker && (cwd === undefined || folder >= 0)
      ? vforker.spawn(path.address, argv, envp, fds, lifeline, folder)
      : posixSpawn({ ...request, fds }, argv, envp);
  } finally {
    for (const fd of opened) closeRaw(fd);
  }
}

function posixSpawn({ path, fds, cwd, lifeline }: SpawnRequest, argv: number, envp: number): number {
  libc.posix_spawn_file_actions_init(actions);
  try {
    fds.forEach((source, target) => libc.posix_spawn_file_actions_adddup2(actions, source, target));
    if (addCloseFrom) addCloseFrom(actions, fds.length);
    else closeOthersOnExec();
    if (cwd !== undefined) addChangeFolder?.(actions, cString(cwd));
    const start = (): number => libc.posix_spawn(pid, path.address, actions, attributes, argv, envp);
    const errno = cwd === undefined || addChangeFolder ? start() : inFolder(cwd, start);
    if (errno !== 0) throw new SystemError(errno);
    lifeline.tieTo(pid[0]!);
    return pid[0]!;
  } finally {
    libc.posix_spawn_file_actions_destroy(actions);
  }
}
