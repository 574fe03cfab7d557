// Stderr as a batch job's log: plain lines, and fewer of them the longer the run.
import { fstatSync } from "node:fs";
import { LINE_FEED } from "../../base/lines.ts";
import { printError } from "../../base/print.ts";
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import type { AppendFile } from "../../engine/state/disk.ts";
import { describeRate, describeTimeLeft } from "./pace.ts";
import { isSameFile, type Reading, type Screen } from "./screen.ts";

const SHORTEST_PAUSE_SECONDS = 10;
const LONGEST_PAUSE_SECONDS = 300;

export class LogScreen implements Screen {
  private isMidLine = false;
  /** An attempt's output is being written, in pieces that a line of ours must not come between. */
  private isWriting = false;
  private holdsStdout: boolean | undefined;

  print(line: string): void {
    printError(`${this.isMidLine ? "\n" : ""}${line}\n`);
    this.isMidLine = false;
  }

  beforeOutput({ path }: AppendFile, bytes: Uint8Array): void {
    if (path !== "stderr" && !(path === "stdout" && (this.holdsStdout ??= isSameFile(fstatSync(1), fstatSync(2))))) {
      return;
    }
    this.isWriting = this.isMidLine = bytes.at(-1) !== LINE_FEED;
  }

  ended(): void {
    this.isWriting = false;
  }

  progressDueAt(shownAt: number, elapsed: number): number {
    return shownAt + Math.min(Math.max(elapsed / 2, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS);
  }

  showProgress({ total, done, running, failed, elapsed, rate, secondsLeft }: Reading): void {
    if (this.isWriting) return;
    const pace = rate === undefined ? "" : `; ${describeRate(rate)}, about ${describeTimeLeft(secondsLeft!)}`;
    this.print(
      `drover: after ${formatDuration(Math.round(elapsed))}: ${formatCount(done)} of ${counted(total, "task")} done, ` +
        `${formatCount(running)} running, ${formatCount(failed)} failed${pace}`,
    );
  }

  hideProgress(): void {}
}
