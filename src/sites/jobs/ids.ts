import { createHash, randomInt } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { droverHome } from "../home.ts";

// No i, l, o or u, which are misread or spell words.
const LETTERS = "0123456789abcdefghjkmnpqrstvwxyz";
const GENERATED = /^job-[0-9a-z]{10}(\.|$)/;

/** Ids name folders, here and on sites. */
export function isValidId(text: string): boolean {
  return /^\w[\w.+=@-]{0,199}$/.test(text);
}

export function randomName(length: number): string {
  return Array.from({ length }, () => LETTERS[randomInt(LETTERS.length)]).join("");
}

export function newJobId(prefix = "job-"): string {
  return prefix + randomName(10);
}

/** The same id for the same parent and name, whatever the name holds. */
export function nodeJobId(parentId: string, nodeName: string): string {
  const plain = nodeName.replace(/[^\w+=@-]/g, "_").slice(0, 100);
  if (plain === nodeName) return `${parentId}.${plain}`;
  return `${parentId}.${plain}.${createHash("sha256").update(nodeName).digest("hex").slice(0, 8)}`;
}

/** File systems allow 255 bytes, and a character may take four. */
const LONGEST_ID = 60;

/** A node's name as a folder name and task id: one word, with `%XX` for what neither may hold. */
export function nodeFolderName(name: string): string {
  if (name.length <= 200 && /^\w[\w.+-]*$/.test(name)) return name;
  const escape = (character: string): string => character === "." ? "%2E" : encodeURIComponent(character);
  const id = name.toWellFormed().replace(/^\.|[%/#\s\p{Cc}]/gu, escape) || "%";
  if (id.length <= LONGEST_ID) return id;
  return `${id.slice(0, LONGEST_ID).toWellFormed()}%${createHash("sha256").update(name).digest("hex").slice(0, 12)}`;
}

/** The id of the job that this would be a node of. */
export function wholeJobId(id: string): string | undefined {
  return id.includes(".") && GENERATED.test(id) ? id.slice(0, id.indexOf(".")) : undefined;
}

/** Tells a job from a file. The library lets its users choose ids; such an id counts if the store has it. */
export function isJobId(text: string): boolean {
  if (!isValidId(text)) return false;
  const isStored = existsSync(join(droverHome(), "jobs", text));
  return GENERATED.test(text) ? isStored || !existsSync(text) : isStored && !existsSync(text);
}
