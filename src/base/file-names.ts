// File names are bytes, and need not be UTF-8. In a string, a byte that is not becomes the private-use character
// U+10FE00 + byte, which survives `node:path`, JSON and messages between ranks.
import { Buffer, isUtf8 } from "node:buffer";
import { existsSync, readdirSync, type Stats, statSync } from "node:fs";
import { join, posix } from "node:path";
import picomatch from "picomatch";
import { errorCode } from "./errors.ts";

const ESCAPE = 0x10fe00;
const ESCAPED = /([\u{10fe80}-\u{10feff}])/u;

function nameOf(bytes: Buffer): string {
  // A name that really holds such a character has its four bytes escaped, so that it too comes back unchanged.
  const isText = (part: Buffer): boolean => isUtf8(part) && !ESCAPED.test(part.toString());
  let name = "";
  for (let at = 0; at < bytes.length;) {
    const length = [1, 2, 3, 4].find((count) => isText(bytes.subarray(at, at + count)));
    name += length ? bytes.toString("utf8", at, at + length) : String.fromCodePoint(ESCAPE + bytes[at]!);
    at += length ?? 1;
  }
  return name;
}

/** UTF-8, with the bytes of any names restored. */
export function bytesOf(text: string): Buffer {
  const parts = text.split(ESCAPED);
  return Buffer.concat(parts.map((part, at) => at % 2 ? Buffer.of(part.codePointAt(0)! - ESCAPE) : Buffer.from(part)));
}

/** Give this to `node:fs` in place of any path that may have come from `listFolder` or `matchIn`. */
export function onDisk(path: string): string | Buffer {
  return ESCAPED.test(path) ? bytesOf(path) : path;
}

/** For people and JSON: a byte that is not UTF-8 is written as `ls` does, such as `caf\351`. */
export function shownName(text: string): string {
  return text.split(ESCAPED).map((part, at) => at % 2 ? `\\${(part.codePointAt(0)! - ESCAPE).toString(8)}` : part).join(
    "",
  );
}

/** In order of name. */
export function listFolder(folder: string): string[] {
  const names = readdirSync(onDisk(folder));
  if (!names.some((name) => name.includes("\ufffd") || ESCAPED.test(name))) return names.sort();
  return readdirSync(onDisk(folder), "buffer").map(nameOf).sort();
}

/** Follows links. */
export function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(onDisk(path), { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function isFolder(path: string): boolean {
  return statIfThere(path)?.isDirectory() ?? false;
}

/** Escapes all but `*`, `?` and plain `[…]`, which are all that is special to the shell on a site. */
function shellGlob(part: string): string {
  return part.split(/(\*+|\?|\[!?[\w.-]+\])/)
    .map((piece, at) => at % 2 ? piece.replace("[!", "[^") : piece.replace(/[^\w\s.]/g, "\\$&")).join("");
}

function withSubfolders(folder: string, paths: string[]): string[] {
  for (const path of paths) {
    const names = listFolder(join(folder, path)).filter((name) => !name.startsWith("."));
    for (const name of names) if (isFolder(join(folder, path, name))) paths.push(join(path, name));
  }
  return paths;
}

/**
 * The files and folders under `folder` that a name or a shell glob gives, relative to it.
 * An extended glob also has backslash escapes and any `[…]`, and its `**` finds files at any depth.
 */
export function matchIn(folder: string, pattern: string, { isExtended = false } = {}): string[] {
  const parts = posix.normalize(pattern).replace(/\/$/, "").split("/");
  const isDeep = isExtended && parts.includes("**");
  if (isDeep && parts.at(-1) === "**") parts.push("*");
  let paths = [""];
  for (const part of parts) {
    paths = paths.filter((path) => isFolder(join(folder, path)));
    if (isDeep && part === "**") paths = withSubfolders(folder, paths);
    else if (!/[*?[]/.test(part)) paths = paths.map((path) => join(path, part));
    else {
      const options = { noglobstar: true, nobrace: true, noextglob: true, nonegate: true, posix: true, flags: "s" };
      const matches = picomatch(isExtended ? part : shellGlob(part), options);
      paths = paths.flatMap((path) =>
        listFolder(join(folder, path)).filter((name) => name === part || matches(name)).map((name) => join(path, name))
      );
    }
  }
  return paths.filter((path) => existsSync(onDisk(join(folder, path))) && !(isDeep && isFolder(join(folder, path))));
}
