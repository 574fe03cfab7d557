// A session runs shell scripts on a site: on this machine, or through the system's OpenSSH.
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import type { Readable, Writable } from "node:stream";
import { userLimitsScript } from "../../ffi/limits.ts";
import { causeOf, DroverError } from "../base/errors.ts";
import { bytesOf } from "../base/file-names.ts";
import { printMessage } from "../base/print.ts";
import type { Environment } from "../system/system.ts";
import type { SessionSettings } from "./resource.ts";
import { sshCommand } from "./ssh.ts";

export interface Reply {
  code: number;
  stdout: string;
  stderr: string;
}

export interface ScriptStreams {
  /** What the script reads on stdin. */
  input?: Readable;
  /** Takes the script's stdout, which is then not in the reply. It is left open. */
  output?: Writable;
}

export interface SiteSession {
  /** Runs `script` with /bin/sh. Throws `Unreachable` if the answer was lost, whether or not the script ran. */
  run(script: string, streams?: ScriptStreams): Promise<Reply>;
}

/** No answer came, which says nothing about the jobs on the site. */
export class Unreachable extends DroverError {}

// Login scripts print greetings, and ssh has exit codes of its own, so a script marks its start and its end.
const BEGIN = "drover-begin\n";
const END = /drover-end (\d+)\n/;
const TIMEOUT_SECONDS = 180;

export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)!.trim();
}

function afterGreeting(take: (chunk: Buffer) => void): (chunk: Buffer) => void {
  let greeting: Buffer | undefined = Buffer.alloc(0);
  return (chunk) => {
    if (!greeting) return take(chunk);
    greeting = Buffer.concat([greeting, chunk]);
    const at = greeting.indexOf(BEGIN);
    if (at < 0) return;
    take(greeting.subarray(at + BEGIN.length));
    greeting = undefined;
  };
}

async function converse(
  argv: string[],
  env: Environment,
  script: Buffer,
  { input, output }: ScriptStreams,
): Promise<Reply> {
  // In a process group of its own, so that Ctrl-C cannot cut a step on the site in half.
  const child = spawn(argv[0]!, argv.slice(1), { env, detached: true });
  const out: Buffer[] = [], err: Buffer[] = [];
  const giveUp = (): void => {
    err.push(Buffer.from(`\nno answer within ${TIMEOUT_SECONDS} seconds`));
    child.kill("SIGKILL");
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const timer = input || output ? undefined : setTimeout(giveUp, TIMEOUT_SECONDS * 1000);
  child.stderr.on("data", (chunk) => err.push(chunk));
  output?.on("drain", () => child.stdout.resume()).on("close", () => child.stdout.resume());
  child.stdout.on(
    "data",
    afterGreeting((chunk) => {
      if (!output) out.push(chunk);
      else if (output.writable && !output.write(chunk)) child.stdout.pause();
    }),
  );
  child.stdin.on("error", () => {}).write(script);
  if (input) input.on("error", () => child.stdin.end()).pipe(child.stdin);
  else child.stdin.end();
  try {
    await once(child, "close");
  } catch (error) {
    throw new Unreachable(`cannot start ${argv[0]}: ${causeOf(error)}`);
  } finally {
    clearTimeout(timer);
    input?.destroy();
  }
  const stderr = Buffer.concat(err).toString(), end = END.exec(stderr);
  if (!end) throw new Unreachable(lastLine(stderr) || "the connection was lost");
  return { code: Number(end[1]), stdout: Buffer.concat(out).toString(), stderr: stderr.slice(0, end.index) };
}

/** On this machine, scripts and the jobs that they start get `env`. */
export function openSession(settings: SessionSettings, env: Environment = process.env): SiteSession {
  return {
    async run(script, streams = {}) {
      if (settings.type === "mingw" || settings.type === "cmd") {
        throw new Unreachable(`the session type ${settings.type} works only on Windows`);
      }
      if (settings.dumpCommands) printMessage(`on ${settings.host ?? "this machine"}:\n${script}`);
      // The script travels on stdin, out of reach of the login shell's quoting rules. It is wrapped in brackets,
      // so that a script which arrives cut short is a syntax error and does nothing.
      const framed = bytesOf(`printf '${BEGIN}'; (\n${script}\n); echo "drover-end $?" >&2`);
      const reader = `eval "$(dd bs=1 count=${framed.length} 2>/dev/null)"`;
      if (settings.type === "unix") {
        return await converse(["/bin/sh", "-c", userLimitsScript() + reader], env, framed, streams);
      }
      return await converse([...sshCommand(settings), `/bin/sh -c '${reader}'`], process.env, framed, streams);
    },
  };
}

/** Gives the script's stdout, or throws "cannot WHAT: cause". */
export async function runOrThrow(
  session: SiteSession,
  what: string,
  script: string,
  streams?: ScriptStreams,
): Promise<string> {
  const { code, stdout, stderr } = await session.run(script, streams);
  if (code === 0) return stdout;
  throw new DroverError(`cannot ${what}: ${lastLine(stderr) || lastLine(stdout) || `exit code ${code}`}`);
}

/** Splits output at lines of the form `@@name`, so that one call can answer several questions. */
export function sections(text: string): Map<string, string> {
  const parts = text.split(/^@@(\S+)\n/m), found = new Map<string, string>();
  for (let index = 1; index < parts.length; index += 2) found.set(parts[index]!, parts[index + 1]!);
  return found;
}
