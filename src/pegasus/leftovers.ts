// A crashed run of pegasus-mpi-cluster leaves its tasks' output in DAG.out.RANK and DAG.err.RANK.
import { Buffer } from "node:buffer";
import { readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { trying } from "../base/errors.ts";
import { CHUNK_BYTES } from "../protocol/messages.ts";
import { realDisk } from "../state/disk.ts";
import type { Destination } from "../state/outputs.ts";

/** Copies them in order of rank, and deletes each only once its copy is on disk. */
export function mergeLeftovers(dagPath: string, destination: Destination): void {
  const [folder, prefix] = [dirname(dagPath), `${basename(dagPath)}.`];
  const leftovers = readdirSync(folder).flatMap((name) => {
    const match = name.startsWith(prefix) && /^(out|err)\.([1-9]\d*)$/.exec(name.slice(prefix.length));
    return match ? { path: join(folder, name), isOut: match[1] === "out", rank: Number(match[2]) } : [];
  }).sort((left, right) => left.rank - right.rank || Number(right.isOut) - Number(left.isOut));
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (const { path, isOut } of leftovers) {
    const target = isOut ? destination.stdout : destination.stderr;
    trying(`merge ${path} into ${target.path}`, () => {
      const source = realDisk.openToRead(path)!;
      for (let offset = 0, size = source.size(); offset < size; offset += buffer.length) {
        target.append(buffer.subarray(0, source.read(buffer, offset)));
      }
      source.close();
      target.sync();
      rmSync(path);
    });
  }
}
