// A resource is one way of reaching a machine plus one job manager on it. Settings bear their names in
// resources.xml, in camel case. Times are in seconds here and in milliseconds there.
import type { ManagerSettings } from "../system/batch/manager.ts";
import { BATCH_SYSTEMS } from "../system/batch/systems.ts";

const SSH_TYPES = ["ssh", "libssh", "libssh2", "plink"] as const;
export const SESSION_TYPES = ["unix", ...SSH_TYPES, "mingw", "cmd"] as const;
export const MANAGER_TYPES: readonly string[] = ["bsh", ...BATCH_SYSTEMS.map(({ name }) => name).sort(), "wsh", "win"];

export interface SessionSettings {
  type: typeof SESSION_TYPES[number];
  host?: string;
  login?: string;
  /** Where job folders are made. A relative path starts at the home. */
  remTmpDir?: string;
  homeDir?: string;
  /** Replaces `$PERM_STORAGE` in paths on the site. */
  remPermDir?: string;
  /** Whether a move may delete files on this machine. */
  localRemove?: boolean;
  dumpCommands?: boolean;
  /** Shell text. */
  sshArgs?: string;
  sshPath?: string;
  port?: number;
  privkey?: string;
  keyPath?: string;
  knownhosts?: string;
  hostAccept?: string;
  sshTimeoutMs?: number;
  connAttNum?: number;
}

export interface Application {
  name?: string;
  progdir?: string;
  prefix?: string;
  postfix?: string;
}

/** Adds to or overrides what matchmaking sees, for one queue or for all. */
export interface SiteAttribute {
  name: string;
  /** ClassAd text. */
  expression: string;
  queue?: string;
}

export interface Resource {
  name: string;
  /** An inactive resource is used only when it is named. */
  active: boolean;
  timing?: boolean;
  session: SessionSettings;
  manager: ManagerSettings;
  application?: Application;
  tags?: string[];
  attributes?: SiteAttribute[];
  /** The variables that selected a cluster at submission, such as SLURM_CLUSTERS, as `NAME=value` text. */
  cluster?: string;
}

export function isRemote(resource: Resource): boolean {
  return resource.session.type !== "unix";
}

/** Its jobs are processes of this machine, so polling them loads no scheduler and no network. */
export function isLocalShell(resource: Resource): boolean {
  return !isRemote(resource) && resource.manager.type === "bsh";
}

export function supportsMpi({ manager }: Resource): boolean {
  return manager.mpiEnabled ?? manager.type !== "bsh";
}

/** How often the files that jobs leave on the site are read. */
export function pollPeriod(resource: Resource): number {
  return resource.manager.waitDelay ?? (isRemote(resource) ? 3 : 0.5);
}

/** How often the scheduler is asked. That can be rare: it only reveals jobs that died without recording their end. */
export function schedulerPeriod({ manager }: Resource): number {
  return 10 * (manager.waitDelay ?? 3);
}

/** Equal for resources that reach the same manager in the same way. */
export function resourceKey({ name, session, manager, cluster }: Resource): string {
  return JSON.stringify([name, session, manager]) + (cluster ?? "");
}
