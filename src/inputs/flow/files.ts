// Files on their way between working folders.
import { constants, existsSync, statSync } from "node:fs";
import { cp, mkdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { causeOf, DroverError } from "../../base/errors.ts";
import { matchIn } from "../../sites/jobs/sandbox.ts";
import type { FileLink, Output, Trouble } from "./unit.ts";

export class FileTrouble extends DroverError implements Trouble {
  readonly kind = "file";

  constructor(message: string, readonly producer?: number) {
    super(message);
  }
}

export function isPattern(path: string): boolean {
  return /[*?]/.test(path);
}

/** Absolute paths. */
export function matchesOf(folder: string, path: string): string[] {
  if (isPattern(path)) return matchIn(folder, path).map((match) => join(folder, match));
  return existsSync(join(folder, path)) ? [join(folder, path)] : [];
}

export function missingOutput(folder: string, outputs: readonly Output[] = []): string | undefined {
  return outputs.find(({ path, isOptional }) => !isOptional && !existsSync(join(folder, path)))?.path;
}

export async function copy(from: string, to: string): Promise<void> {
  try {
    await mkdir(dirname(to), { recursive: true });
    if (from !== to) await cp(from, to, { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
  } catch (error) {
    throw new FileTrouble(`cannot copy ${from} to ${to}: ${causeOf(error)}`);
  }
}

/** What a link brings, and the name of each on arrival. */
export function arrivals({ folder, path, isOptional, to, producer }: FileLink): { path: string; name: string }[] {
  const matches = matchesOf(folder, path);
  if (matches.length === 0 && !isOptional) throw new FileTrouble(`${join(folder, path)} does not exist`, producer);
  const isIntoFolder = isPattern(path) || to.endsWith("/");
  return matches.map((match) => ({ path: match, name: isIntoFolder ? join(to, basename(match)) : to }));
}

export async function deliver(link: FileLink, folder: string): Promise<void> {
  if (isPattern(link.path)) await mkdir(resolve(folder, link.to), { recursive: true });
  for (const { path, name } of arrivals(link)) await copy(path, resolve(folder, name));
}

/** Changes when one of the files does. */
export function stampOf(folder: string, path: string): string {
  return matchesOf(folder, path).map((match) => statSync(match)).map(({ size, mtimeMs }) => `${size} ${mtimeMs}`)
    .join();
}
