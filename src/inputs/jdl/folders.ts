// Where a run keeps its files. Every rank works this out for itself, so `--dir` must be a folder that they share.
//
//   DIR/NODE/                   a node's output sandbox; for a job without nodes, DIR itself
//   DIR/.NAME.drover/work/      the folders of running attempts
//   DIR/.NAME.drover/nodes/     what a node leaves for its next attempt or for other nodes
//   DIR/.NAME.drover/undelivered-X/   an attempt whose outputs could not be delivered; only the user removes it
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { basename, resolve } from "node:path";
import { causeOf, Refusal, trying } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { randomName } from "../../sites/jobs/ids.ts";
import { removeIfEmpty } from "../../base/folders.ts";
import { listSystemFolder } from "../../system/system.ts";

export class RunFolders {
  readonly outputs: string;
  readonly work: string;
  private readonly own: string;
  private madeOutputs = false;

  constructor(name: string, readonly shown: string = `${name}.output`) {
    this.outputs = resolve(shown);
    this.own = `${this.outputs}/.${basename(name)}.drover`;
    this.work = `${this.own}/work`;
  }

  outputsOf(id: string): string {
    return `${this.outputs}/${id}`;
  }

  /** Moves an attempt's folder out of `work`, which every run clears. Gives its new path. */
  keepUndelivered(folder: string): string {
    const kept = `${this.own}/undelivered-${randomName(6)}`;
    renameSync(folder, kept);
    return kept;
  }

  keptFor(id: string): string {
    return `${this.own}/nodes/${id}`;
  }

  /**
   * Clears away what a killed run left. Checkpoints stay only for a run that resumes. In an elastic run,
   * `mayBeInUse` says that other processes may be running attempts.
   */
  open(isResumed: boolean, mayBeInUse: boolean): void {
    trying(`write to ${this.shown}`, () => {
      this.madeOutputs = mkdirSync(this.outputs, { recursive: true }) !== undefined;
      if (!isResumed) rmSync(`${this.own}/nodes`, { recursive: true, force: true });
      if (!mayBeInUse) this.removeWork();
      mkdirSync(this.work, { recursive: true });
    }, Refusal);
  }

  /** Returns whether the folder holds anything for the user. */
  close(): boolean {
    this.removeWork();
    removeIfEmpty(this.own);
    if (this.madeOutputs) removeIfEmpty(this.outputs);
    return listSystemFolder(this.outputs).some((name) => name !== basename(this.own));
  }

  private removeWork(): void {
    try {
      rmSync(this.work, { recursive: true, force: true });
    } catch (error) {
      printWarning(`cannot remove ${this.work}: ${causeOf(error)}`);
    }
  }
}
