// Fetches the state of a workflow that runs on another machine, so that it can be looked at here.
import { posix } from "node:path";
import { DroverError } from "../../base/errors.ts";
import { type StatePaths, statePaths } from "../../engine/state/paths.ts";
import { download } from "../transfer.ts";
import { siteOf } from "./ending.ts";
import { runArgumentsOf } from "./lookup.ts";
import type { JobRecord } from "./record.ts";

/** Copies the files as they are now into an empty folder, and gives their paths there. */
export async function fetchRunFiles(job: JobRecord, folder: string): Promise<StatePaths> {
  const { file, name = file, rescue } = runArgumentsOf(job.spec), paths = statePaths(name, rescue);
  const from = posix.resolve(job.attempts.at(-1)!.workFolder, posix.dirname(paths.journal));
  const names = [paths.owner, paths.journal, paths.rescue].map((path) => posix.basename(path));
  const patterns = names.map((name) => name.replace(/[*?[\]\\]/g, "?"));
  const complaints = await download(siteOf(job).session, from, patterns, folder);
  if (complaints.length > 0) throw new DroverError(complaints.join("; "));
  const copyOf = (path: string): string => posix.join(folder, posix.basename(path));
  return { ...paths, owner: copyOf(paths.owner), journal: copyOf(paths.journal), rescue: copyOf(paths.rescue) };
}
