// Files cross a session as one tar stream, so any name survives and any number of files costs one round trip.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { causeOf, DroverError } from "../base/errors.ts";
import { bytesOf, listFolder, onDisk } from "../base/file-names.ts";
import { shellQuote } from "../base/shell.ts";
import { lastLine, runOrThrow, type ScriptStreams, type SiteSession } from "./session.ts";

function startTar(args: string[]): { streams: Required<ScriptStreams>; complaint: Promise<string | undefined> } {
  const child = spawn("tar", args);
  let stderr = "";
  child.stderr.on("data", (chunk) => stderr += chunk);
  child.stdin.on("error", () => {});
  const complaint = once(child, "close").then(
    ([code]) => code === 0 ? undefined : stderr.split("\n")[0] || "tar was interrupted",
    (error) => `tar: ${causeOf(error)}`,
  );
  return { streams: { input: child.stdout, output: child.stdin }, complaint };
}

/** Copies what is in a local folder into a folder on the site. Links are followed. */
export async function upload(session: SiteSession, from: string, to: string): Promise<void> {
  const names = listFolder(from).map((name) => `./${name}`);
  const enter = `umask 077 && mkdir -p ${shellQuote(to)} && cd ${shellQuote(to)}`;
  if (names.length === 0) return void await runOrThrow(session, `make ${to}`, enter);
  const tar = startTar(["-C", from, "-chf", "-", "--null", "-T", "-"]);
  tar.streams.output.end(bytesOf(names.join("\0")));
  await runOrThrow(session, `copy files to ${to}`, `${enter} && tar -xopf -`, { input: tar.streams.input });
  const complaint = await tar.complaint;
  if (complaint) throw new DroverError(`cannot copy files to ${to}: ${complaint}`);
}

/** Shell words for a pattern: as a glob in which only `*`, `?` and plain `[…]` are special, and as a name. */
export function globWords(pattern: string): string {
  const parts = pattern.split(/(\*+|\?|\[!?[\w.-]+\])/);
  const glob = parts.map((part, index) => index % 2 ? part : part && shellQuote(part)).join("");
  return pattern.includes("[") ? `${glob} ${shellQuote(pattern)}` : glob;
}

/** Leaves only plain files and folders, so that nothing a site sends can point elsewhere. */
function dropSpecialFiles(folder: string): void {
  chmodSync(onDisk(folder), 0o700);
  for (const path of listFolder(folder).map((name) => join(folder, name))) {
    const found = lstatSync(onDisk(path));
    if (found.isDirectory()) dropSpecialFiles(path);
    else if (!found.isFile()) rmSync(onDisk(path));
  }
}

/**
 * Copies what matches the patterns under a folder on the site into an empty local folder, with the same relative
 * paths. What is absent is passed over. Gives the site's complaints about what it could not read.
 */
export async function download(
  session: SiteSession,
  from: string,
  patterns: readonly string[],
  to: string,
): Promise<string[]> {
  mkdirSync(to, { recursive: true, mode: 0o700 });
  const script = `cd ${shellQuote(from)} && found=yes || found=
for name in ${patterns.map((pattern) => globWords(`./${pattern}`)).join(" ")}; do
  if [ "$found" ] && [ -e "$name" ]; then printf '%s\\0' "$name"; fi
done | tar -chf - --null -T -`;
  const tar = startTar(["-C", to, "-xf", "-", "--no-same-owner", "--no-same-permissions", "--ignore-zeros"]);
  tar.streams.input.resume();
  const reply = await session.run(script, { output: tar.streams.output }).finally(() => {
    tar.streams.output.end();
    return tar.complaint;
  });
  const complaint = await tar.complaint;
  dropSpecialFiles(to);
  if (complaint) throw new DroverError(`cannot fetch files from ${from}: ${complaint}`);
  // GNU tar exits 1 for a file that grew while it was read, as those of a running job do.
  if (reply.code <= 1) return [];
  const unreadable = reply.stderr.split("\n").filter((line) => line.startsWith("tar: ./"));
  if (unreadable.length === 0) throw new DroverError(`cannot fetch files from ${from}: ${lastLine(reply.stderr)}`);
  return unreadable;
}
