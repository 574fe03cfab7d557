// The checkpoint states of a node: what an attempt starts from, and what a finished node leaves for others.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runtime } from "../../../ffi/runtime.ts";
import { checkpointFiles, COMMAND_FILE, SAVED_FOLDER } from "../../sites/jobs/checkpoint-files.ts";
import { readState, savedState, writeState } from "../../sites/jobs/saved-states.ts";
import type { CheckpointState, JobDescription } from "../../languages/jdl/job.ts";
import type { FileCopy } from "../../system/copy.ts";
import type { RunFolders } from "./folders.ts";

const LAST_STATE = "last.state";

export class NodeStates {
  readonly warnings: string[] = [];
  private readonly saved: string;
  private readonly start: CheckpointState;

  constructor(private readonly job: JobDescription, private readonly id: string, private readonly folders: RunFolders) {
    this.saved = join(folders.keptFor(id), SAVED_FOLDER);
    let saved = savedState(this.saved);
    if (saved && JSON.stringify(saved.jobSteps) !== JSON.stringify(job.checkpoint!.jobSteps)) {
      this.warnings.push("JobSteps differed from that of the saved state, so the job began anew");
      rmSync(this.saved, { recursive: true, force: true });
      saved = undefined;
    }
    const inherited = job.valuesFrom === undefined ? {} : { userData: readState(this.lastOf("prejob")).userData };
    this.start = saved ?? { ...job.checkpoint!, ...inherited };
  }

  /** Returns the path for `$DROVER_CHKPT`. */
  prepare(folder: string, work: string): string {
    mkdirSync(work, { recursive: true });
    // A part that delivered nothing still has its folder.
    this.job.parts?.forEach((_, part) => mkdirSync(join(work, "parts", `part_${part}`), { recursive: true }));
    mkdirSync(this.saved, { recursive: true });
    symlinkSync(this.saved, join(folder, SAVED_FOLDER));
    for (const [name, text] of checkpointFiles(folder, this.start, runtime.selfCommand())) {
      writeFileSync(join(folder, name), text, { mode: name === COMMAND_FILE ? 0o755 : 0o644 });
    }
    return join(folder, COMMAND_FILE);
  }

  /** For a PostJob: the outputs and the last state of each part. */
  partsInto(work: string): FileCopy[] {
    return (this.job.parts ?? []).flatMap((_, part) => {
      const id = `part_${part}`, from = this.folders.outputsOf(id), to = join(work, "parts", id);
      return [{ from, to, isOptional: true }, { from: this.lastOf(id), to: `${to}.state` }];
    });
  }

  /** The node succeeded. Should it ever run again, it begins anew and not at its end. */
  finish(): void {
    writeState(this.lastOf(this.id), savedState(this.saved) ?? this.start);
    rmSync(this.saved, { recursive: true, force: true });
  }

  private lastOf(id: string): string {
    return join(this.folders.keptFor(id), LAST_STATE);
  }
}
