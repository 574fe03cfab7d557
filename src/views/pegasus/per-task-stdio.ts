// ID.out.NNN and ID.err.NNN beside the DAG, for each attempt.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { causeOf } from "../../base/errors.ts";
import type { EndedAttempt } from "../../engine/coordinator/events.ts";
import { type AppendFile, realDisk } from "../../engine/state/disk.ts";
import { type Destination, NoDestination, type Outputs } from "../../engine/state/outputs.ts";

export class PerTaskStdio implements Outputs {
  readonly isPerAttempt = true;

  constructor(private readonly folder: string) {}

  /** NNN is the lowest number not yet taken, so it carries on across retries and runs. */
  destinationOf({ id }: EndedAttempt): Destination {
    const pathOf = (stream: string, number: number): string =>
      join(this.folder, `${id}.${stream}.${String(number).padStart(3, "0")}`);
    let number = 0;
    let stdout: AppendFile | undefined;
    try {
      if (id.includes("/")) throw new Error("its id has a slash");
      while (existsSync(pathOf("out", number))) number++;
      stdout = realDisk.openToAppend(pathOf("out", number));
      const stderr = realDisk.openToAppend(pathOf("err", number));
      stderr.truncate(0);
      return { stdout, stderr };
    } catch (error) {
      stdout?.close();
      throw new NoDestination(`cannot create ${pathOf("out", number)}: ${causeOf(error)}`);
    }
  }
}
