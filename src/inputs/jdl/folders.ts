// Where a run keeps its files. Every rank works this out for itself, so `--dir` must be a folder that they share.
//
//   DIR/NODE/                   a node's output sandbox; for a job without nodes, DIR itself
//   DIR/.NAME.drover/work/      the folders of running attempts
//   DIR/.NAME.drover/nodes/     what a node leaves for its next attempt or for other nodes
import { mkdirSync, rmdirSync, rmSync } from "node:fs";
import { basename, resolve } from "node:path";
import { Refusal, trying } from "../../base/errors.ts";
import { listSystemFolder } from "../../system/system.ts";

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // It holds something.
  }
}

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

  keptFor(id: string): string {
    return `${this.own}/nodes/${id}`;
  }

  /** Clears away what a killed run left. Checkpoints stay only for a run that resumes. */
  open(isResumed: boolean): void {
    trying(`write to ${this.shown}`, () => {
      this.madeOutputs = mkdirSync(this.outputs, { recursive: true }) !== undefined;
      if (!isResumed) rmSync(`${this.own}/nodes`, { recursive: true, force: true });
      removeTree(this.work);
      mkdirSync(this.work, { recursive: true });
    }, Refusal);
  }

  /** Returns whether the folder holds anything for the user. */
  close(): boolean {
    removeTree(this.work);
    removeIfEmpty(this.own);
    if (this.madeOutputs) removeIfEmpty(this.outputs);
    return listSystemFolder(this.outputs).some((name) => name !== basename(this.own));
  }
}

/** Never throws: a folder that stays behind is no reason to fail a job. */
export function removeTree(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // The next run tries again.
  }
}
