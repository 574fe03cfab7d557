// What the file links and declared outputs of a TypeScript workflow mean, as copies for the copier.
import { existsSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { causeOf, DroverError } from "../../base/errors.ts";
import { onDisk } from "../../base/file-names.ts";
import { copyAll, type CopyOptions, type FilePair, findPairs } from "../../system/copy.ts";
import type { FileLink, Output, UnitFailure } from "./unit.ts";

export class FileError extends DroverError implements UnitFailure {
  readonly kind = "file";

  constructor(message: string, readonly producer?: number) {
    super(message);
  }
}

export function isPattern(path: string): boolean {
  return /[*?]/.test(path);
}

/** A pattern's matches go into the folder `to`. A trailing slash on `path` means nothing. */
function pairsOf(folder: string, path: string, to: string, toFolder: string): FilePair[] | undefined {
  const isGlob = isPattern(path), from = `./${path}`.replace(/\/+$/, "");
  return findPairs({ from, to: isGlob ? `${to || "."}/` : to, isGlob }, folder, toFolder);
}

/** Absolute paths. */
export function matchesOf(folder: string, path: string): string[] {
  return pairsOf(folder, path, ".", folder)?.map(({ from }) => from) ?? [];
}

export function missingOutput(folder: string, outputs: readonly Output[] = []): string | undefined {
  return outputs.find(({ path, isOptional }) => !isOptional && !existsSync(join(folder, path)))?.path;
}

/** What a link brings to `toFolder`. */
export function arrivals({ folder, path, isOptional, to, producer }: FileLink, toFolder: string): FilePair[] {
  const pairs = pairsOf(folder, path, to, toFolder);
  if (!pairs && !isOptional) throw new FileError(`${join(folder, path)} does not exist`, producer);
  return pairs ?? [];
}

export async function deliver(link: FileLink, folder: string, options?: CopyOptions): Promise<void> {
  if (isPattern(link.path)) mkdirSync(resolve(folder, link.to), { recursive: true });
  await copyAll(arrivals(link, folder), options).catch((error) => Promise.reject(new FileError(causeOf(error))));
}

/** Changes when one of the files does. Stored values hold a hash of it, so its form is fixed. */
export function linkStamp(folder: string, path: string): string {
  return matchesOf(folder, path).map((match) => statSync(onDisk(match))).map(({ size, mtimeMs }) =>
    `${size} ${mtimeMs}`
  )
    .join();
}
