// Runs a task that names the files it reads and writes: stamps its inputs first, and looks for its outputs afterwards.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { currentTime } from "../base/clock.ts";
import { DroverError } from "../base/errors.ts";
import { shortPath } from "../base/short-path.ts";
import type { Assignment, WorkerSettings } from "../engine/protocol/messages.ts";
import type { Completion, Runner } from "../engine/worker/runner.ts";
import type { Reactor } from "../system/reactor.ts";
import { Detail, MISSING, type Stamps, UNSTABLE } from "../system/stamps/stamp.ts";
import { Stamper } from "../system/stamps/stamper.ts";
import { AsyncAttempt, failedWith } from "./async-attempt.ts";

/** The pauses between looks for a file that is not there yet. They double. */
const PAUSE_MS = { first: 10, longest: 500 } as const;

export class DeclaredFilesRunner implements Runner {
  private readonly stamper: Stamper;
  private readonly folder = process.cwd();

  /** `runner` starts the task itself. */
  constructor(
    private readonly reactor: Reactor,
    private readonly settings: WorkerSettings,
    private readonly runner: Runner,
  ) {
    this.stamper = new Stamper(reactor);
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): AsyncAttempt {
    return new AsyncAttempt(this.reactor, (attempt) => this.run(attempt, assignment), complete);
  }

  close(): void {
    this.stamper.close();
  }

  private async run(attempt: AsyncAttempt, assignment: Assignment): Promise<Completion> {
    const { declared, ...extras } = assignment.extras!, { warnsOfChanges } = declared!;
    const [reads, writes] = [declared!.reads ?? [], declared!.writes ?? []];
    const { checksum, latencyWait = 0 } = this.settings;
    const [inputs, outputs] = [this.shortPaths(reads, extras.cwd), this.shortPaths(writes, extras.cwd)];
    // They are stamped before the start, so that a change while the task runs is seen by the next run.
    const before = await this.awaitFiles(
      attempt,
      inputs,
      checksum ? Detail.checksum : Detail.stamp,
      warnsOfChanges ? 0 : latencyWait,
    );
    const missingInput = inputs[before.stamps.indexOf(MISSING)];
    if (missingInput !== undefined && !warnsOfChanges) {
      throw new DroverError(`its input ${missingInput} does not exist`);
    }

    const task = { ...assignment, extras: { ...extras, inputs: [...extras.inputs ?? [], ...reads] } };
    const completion = await attempt.run((complete) => this.runner.start(task, complete));
    if (completion.status !== 0 || attempt.isSignalled) return completion;

    const { stamps } = await this.awaitFiles(attempt, outputs, Detail.existence, latencyWait);
    const missingOutput = outputs[stamps.indexOf(MISSING)];
    if (missingOutput !== undefined) return failedWith(`it did not make its output ${missingOutput}`, completion);
    if (checksum) {
      // An input that was changed and changed back has its old content, which is not all that the task may have read.
      const after = await this.awaitFiles(attempt, inputs, Detail.stamp, 0);
      after.stamps.forEach((stamp, at) => stamp !== before.stamps[at] && (before.checksums[at] = UNSTABLE));
    }
    return inputs.length > 0 ? { ...completion, stamps: [before.stamps, before.checksums] } : completion;
  }

  /** The same list as the coordinator's `DeclaredFiles` has. */
  private shortPaths(paths: readonly string[], cwd: string | undefined): string[] {
    return [...new Set(paths.map((path) => shortPath(path, cwd, this.folder)))];
  }

  /** A shared file system may show a new file late, so those that are missing are looked for again for a while. */
  private async awaitFiles(attempt: AsyncAttempt, paths: string[], detail: number, seconds: number): Promise<Stamps> {
    if (paths.length === 0) return { stamps: [], checksums: [] };
    const request = { paths: paths.join("\0"), details: paths.map(() => detail), bypassesCaches: true };
    const end = currentTime() + seconds;
    for (let pause: number = PAUSE_MS.first;; pause = Math.min(2 * pause, PAUSE_MS.longest)) {
      const found = await this.stamper.take(request), left = end - currentTime();
      if (!found.stamps.includes(MISSING) || left <= 0 || attempt.isSignalled) return found;
      await sleep(Math.min(pause, 1000 * left));
    }
  }
}
