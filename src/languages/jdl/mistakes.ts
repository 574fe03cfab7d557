// Warns of mistakes that would otherwise show only once the job has left the queue.
import { normalize } from "node:path";
import picomatch from "picomatch";
import { quoted } from "../classad/source.ts";
import { isGlob } from "./files.ts";
import type { JobDescription } from "./job.ts";
import type { Loading } from "./loading.ts";
import type { AttributeReader } from "./reader.ts";
import { arrivesAs } from "./sandbox.ts";

const LONGEST_CHECKED = 10_000;
const PROTECTED = /\\[^]|'[^']*'|"(?:[^"\\]|\\[^])*"/g;

function mistakeIn(words: string): string | undefined {
  if (words.length > LONGEST_CHECKED || !/["'&]/.test(words)) return undefined;
  const bare = words.replace(PROTECTED, "_");
  if (/["']/.test(bare)) return "has a quote that is never closed, which /bin/sh refuses";
  if (/(?<![&<>])&(?!&)/.test(bare)) return "has a bare &, at which /bin/sh ends the command; put the word in ' '";
}

function warnOfShellMistakes(job: JobDescription, reader: AttributeReader, loading: Loading): void {
  const lines = {
    Arguments: job.arguments,
    PrologueArguments: job.prologue?.arguments,
    EpilogueArguments: job.epilogue?.arguments,
  };
  for (const [name, words = ""] of Object.entries(lines)) {
    const mistake = mistakeIn(words);
    if (mistake) loading.warn(reader.placeOf(name.toLowerCase()), `${name} ${mistake}`);
  }
}

function covers(pattern: string, file: string): boolean {
  if (pattern === file || normalize(pattern) === normalize(file)) return true;
  // With more wildcards the runtime's backtracking could take very long, and only a warning is at stake.
  if (!isGlob(pattern) || pattern.length > 1000) return false;
  return pattern.split("*").length > 4 ||
    picomatch.isMatch(normalize(file), pattern, { noextglob: true, nobrace: true });
}

/** Warns of files that the job uses and its sandboxes leave out. */
function warnOfUnlisted(job: JobDescription, reader: AttributeReader, loading: Loading): void {
  for (const [name, file] of [["Executable", job.executable], ["StdInput", job.stdInput]] as const) {
    if (!file || file.startsWith("/") || job.inputs.some((input) => covers(arrivesAs(input), file))) continue;
    const outcome = normalize(file).includes("/")
      ? "; inputs arrive under their base names"
      : name === "Executable"
      ? ", so it must be on the site's PATH"
      : "";
    loading.warn(reader.placeOf(name.toLowerCase()), `${name} ${quoted(file)} is not in InputSandbox${outcome}`);
  }
  for (const [name, file] of [["StdOutput", job.stdOutput], ["StdError", job.stdError]] as const) {
    if (!file || file === "/dev/null" || job.outputs.some(({ pattern }) => covers(pattern, file))) continue;
    const message = `${name} ${quoted(file)} is not in OutputSandbox, so it will not be delivered`;
    loading.warn(reader.placeOf(name.toLowerCase()), message);
  }
}

export function warnOfMistakes(job: JobDescription, reader: AttributeReader, loading: Loading): void {
  if (loading.settings.command || loading.hasWarnedEnough) return;
  warnOfUnlisted(job, reader, loading);
  warnOfShellMistakes(job, reader, loading);
}
