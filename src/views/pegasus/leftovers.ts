// A crashed run of pegasus-mpi-cluster leaves its tasks' output in DAG.out.RANK and DAG.err.RANK.
import { Buffer } from "node:buffer";
import { realpathSync, rmSync, statSync } from "node:fs";
import { trying } from "../../base/errors.ts";
import { LINE_FEED } from "../../base/lines.ts";
import { CHUNK_BYTES } from "../../engine/protocol/messages.ts";
import { realDisk } from "../../engine/state/disk.ts";
import type { MergedOutputs } from "../../engine/state/outputs.ts";
import type { StreamName } from "../../engine/state/writer/requests.ts";

/**
 * The files are numbered from 1, except that a crash while they were merged leaves only the later ones. A number far
 * from the others and from this run's ranks is something else, such as the id in the name of a batch job's log.
 */
function leftoversOf(dagPath: string, ranks: number): { path: string; stream: StreamName }[] {
  const leftovers = [];
  for (let rank = 1;; rank++) {
    const found = ([["out", "stdout"], ["err", "stderr"]] as const)
      .map(([suffix, stream]) => ({ path: `${dagPath}.${suffix}.${rank}`, stream }))
      .filter(({ path }) => statSync(path, { throwIfNoEntry: false })?.isFile());
    if (found.length === 0 && rank >= ranks - 1) return leftovers;
    leftovers.push(...found);
  }
}

/** Copies them in order of rank, and deletes each only once its copy is on disk. */
export function mergeLeftovers(dagPath: string, ranks: number, destination: MergedOutputs): void {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (const { path, stream } of leftoversOf(dagPath, ranks)) {
    if ([destination.stdout.path, destination.stderr.path].includes(realpathSync(path))) continue;
    const target = destination[stream];
    trying(`merge ${path} into ${target.path}`, () => {
      const source = realDisk.openToRead(path)!;
      for (let offset = 0, size = source.size(); offset < size; offset += buffer.length) {
        const bytes = buffer.subarray(0, source.read(buffer, offset));
        target.append(bytes);
        target.isMidLine = bytes.at(-1) !== LINE_FEED;
      }
      source.close();
      target.sync();
      rmSync(path);
    });
  }
}
