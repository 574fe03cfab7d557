// JDL's rules for an output sandbox: which files it holds, their names, and where further copies go.
import { basename, join } from "node:path";
import { causeOf } from "../../base/errors.ts";
import { isFolder, matchIn } from "../../base/file-names.ts";
import type { JobDescription, SandboxOutput } from "../../languages/jdl/job.ts";
import { type CopyOptions, copyTree, type FilePair } from "../../system/copy.ts";

export interface Delivery {
  readonly from: string;
  /** The base name, or the whole relative path if two base names collide. */
  readonly name: string;
  readonly output: SandboxOutput;
}

export function findOutputs(
  folder: string,
  outputs: readonly SandboxOutput[],
): { found: Delivery[]; warnings: string[] } {
  const byPath = new Map<string, SandboxOutput>(), warnings: string[] = [];
  for (const output of outputs) {
    const paths = matchIn(folder, output.pattern);
    if (paths.length === 0) warnings.push(`the output ${output.pattern} is missing`);
    for (const path of paths) if (!byPath.has(path)) byPath.set(path, output);
  }
  const uses = Map.groupBy(byPath.keys(), (path) => basename(path));
  const found = [...byPath].map(([path, output]) => ({
    from: join(folder, path),
    name: uses.get(basename(path))!.length > 1 ? path : basename(path),
    output,
  }));
  return { found, warnings };
}

export function pairsInto(folder: string, found: readonly Delivery[]): FilePair[] {
  return found.map(({ from, name }) => ({ from, to: join(folder, name) }));
}

function destinationOf({ outputFolder }: JobDescription, { name, output }: Delivery): string | undefined {
  const { destination, pattern } = output;
  if (destination === undefined) return outputFolder && join(outputFolder, name);
  const isIntoFolder = destination.endsWith("/") || /[*?]/.test(pattern) || isFolder(destination);
  return isIntoFolder ? join(destination, name) : destination;
}

/** Makes the copies that OutputSandboxDestURI and OutputSandboxBaseDestURI ask for. Gives the cause of each failure. */
export async function copyToDestinations(
  job: JobDescription,
  found: readonly Delivery[],
  options?: CopyOptions,
): Promise<string[]> {
  const problems: string[] = [];
  for (const delivery of found) {
    try {
      const to = destinationOf(job, delivery);
      if (to) await copyTree({ from: delivery.from, to }, options);
    } catch (error) {
      problems.push(causeOf(error));
    }
  }
  return problems;
}
