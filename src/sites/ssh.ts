// The ssh command line for a session. All drover processes of a user share one connection per site.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, mkdirSync } from "node:fs";
import process from "node:process";
import { droverHome } from "./home.ts";
import type { SessionSettings } from "./resource.ts";

const HOST_KEY_CHECKS: Record<string, string> = { known: "yes", new: "accept-new", changed: "no", all: "no" };
const usersOwnSharing = new Map<string, boolean>();

function settingOptions(settings: SessionSettings): string[] {
  const key = settings.privkey ?? settings.keyPath;
  const options = {
    StrictHostKeyChecking: HOST_KEY_CHECKS[settings.hostAccept?.toLowerCase() ?? ""],
    UserKnownHostsFile: settings.knownhosts && JSON.stringify(settings.knownhosts),
    Port: settings.port,
    ConnectionAttempts: settings.connAttNum,
    ConnectTimeout: Math.ceil(settings.sshTimeoutMs || 20),
    ServerAliveInterval: 15,
    RemoteCommand: "none",
    ClearAllForwardings: "yes",
  };
  return [
    ...key ? ["-i", key] : [],
    ...settings.login ? ["-l", settings.login] : [],
    ...Object.entries(options).flatMap(([name, value]) => value ? ["-o", `${name}=${value}`] : []),
  ];
}

/** Not in the store: a socket's path must be short, and on a local disk. */
function sharingOptions(identity: string): string[] {
  const folder = `/tmp/drover-ssh-${process.getuid!()}`;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const found = lstatSync(folder);
    if (!found.isDirectory() || found.uid !== process.getuid!() || found.mode & 0o077) return [];
  } catch {
    return [];
  }
  const name = createHash("sha256").update(droverHome() + identity).digest("hex").slice(0, 24);
  return ["-o", "ControlMaster=auto", "-o", `ControlPath=${folder}/${name}`, "-o", "ControlPersist=300"];
}

/** Everything up to the remote command. */
export function sshCommand(settings: SessionSettings): string[] {
  // ssh keeps the first value that it is given, so the user's arguments override all but BatchMode.
  const line = `exec "$0" -T -o BatchMode=yes ${settings.sshArgs ?? ""} "$@"`;
  const ssh = ["/bin/sh", "-c", line, settings.sshPath ?? "ssh", ...settingOptions(settings)];
  const host = ["--", settings.host ?? ""], identity = JSON.stringify([ssh, host]);
  // Where logins need a second factor, the connection that the user opened by hand is the only way in.
  if (!usersOwnSharing.has(identity)) {
    const { stdout } = spawnSync(ssh[0]!, [...ssh.slice(1), "-G", ...host], { encoding: "utf8", timeout: 20_000 });
    usersOwnSharing.set(identity, /^controlpath (?!none$)/m.test(stdout ?? ""));
  }
  return [...ssh, ...usersOwnSharing.get(identity) ? [] : sharingOptions(identity), ...host];
}
