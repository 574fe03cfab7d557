// Notices that a workflow's file is edited while it runs. A run reads its file once, and users expect otherwise.
import { readFileSync, statSync } from "node:fs";
import { crc32 } from "../../ffi/checksum.ts";
import { Refusal, trying } from "../base/errors.ts";
import { statIfThere } from "../base/file-names.ts";

/** Up to this size the content is compared too, so that saving a file unchanged is no edit. */
const LARGEST_COMPARED_BYTES = 4 << 20;

/** Empty for a pipe or a missing file. */
function stampOf(path: string): string {
  const stats = trying(`read ${path}`, () => statIfThere(path), Refusal);
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs}` : "";
}

function checksumOf(path: string): number | undefined {
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? Infinity;
  return size > LARGEST_COMPARED_BYTES ? undefined : trying(`read ${path}`, () => crc32(readFileSync(path)));
}

/** Call it just before the file is read. A file that has gone has not been edited. */
export function watchForEdits(path: string): () => boolean {
  const stamp = stampOf(path), checksum = stamp === "" ? undefined : checksumOf(path);
  return () => {
    const latest = stampOf(path);
    return stamp !== "" && latest !== "" && latest !== stamp &&
      (checksum === undefined || checksumOf(path) !== checksum);
  };
}
