// Stderr as a terminal: the bar stands on the last line, and is wiped before anything else is written.
import { fstatSync, readFileSync } from "node:fs";
import process from "node:process";
import { isatty } from "node:tty";
import { currentTime } from "../../base/clock.ts";
import { LINE_FEED } from "../../base/lines.ts";
import { divertPrinting, escapeControls, printControls } from "../../base/print.ts";
import type { AppendFile } from "../../engine/state/disk.ts";
import { type BarStyle, barStyle, drawBar } from "./bar.ts";
import type { Reading, Screen } from "./screen.ts";

const WIPE_LINE = "\r\x1b[K";
const BUSY_PERIOD_SECONDS = 0.1;
const QUIET_PERIOD_SECONDS = 0.5;
/** What goes into a pipe may come out on this terminal a moment later, as with `| tee`. */
const PIPE_DELAY_SECONDS = 0.5;
const USUAL_COLUMNS = 80;

/** A job that was put in the background must not draw over the shell's prompt. */
function isInBackground(): boolean {
  const stat = readFileSync("/proc/self/stat", "utf8");
  const [, , group, , , foreground] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return Number(foreground) > 0 && foreground !== group;
}

class Terminal implements Screen {
  private isDrawn = false;
  private isMidLine = false;
  /** An attempt's output is being written, in pieces that the bar must not come between. */
  private isWriting = false;
  private hiddenUntil = 0;
  private readonly stdout = isatty(1) ? "terminal" : fstatSync(1).isFIFO() || fstatSync(1).isSocket() ? "pipe" : "file";

  constructor(private readonly style: BarStyle) {}

  print(line: string): void {
    printControls(`${this.freshLine()}${escapeControls(line)}\n`);
  }

  beforeOutput({ path }: AppendFile, bytes: Uint8Array): void {
    const kind = path === "stdout" ? this.stdout : /^stderr$|^\/dev\/(tty|pts\/)/.test(path) ? "terminal" : "file";
    if (kind === "file") return;
    this.hideProgress();
    if (kind === "pipe") this.hiddenUntil = currentTime() + PIPE_DELAY_SECONDS;
    else this.isWriting = this.isMidLine = bytes.at(-1) !== LINE_FEED;
  }

  ended(): void {
    this.isWriting = false;
  }

  progressDueAt(shownAt: number, _elapsed: number, hasChanged: boolean): number {
    return shownAt + (hasChanged ? BUSY_PERIOD_SECONDS : QUIET_PERIOD_SECONDS);
  }

  showProgress(reading: Reading): void {
    if (isInBackground()) this.isDrawn = false;
    else if (!this.isWriting && currentTime() >= this.hiddenUntil) {
      printControls(this.freshLine() + drawBar(reading, process.stderr.columns || USUAL_COLUMNS, this.style));
      this.isDrawn = true;
    }
  }

  hideProgress(): void {
    if (this.isDrawn) printControls(this.freshLine());
  }

  /** A workflow script prints from this process too. */
  giveWayToScript(): void {
    const wrap = (owner: object, method: string): void => {
      const original = Reflect.get(owner, method) as (...args: unknown[]) => unknown;
      Reflect.set(owner, method, (...args: unknown[]) => {
        // The script's text goes straight to the terminal, so the wipe must not wait in the writer's queue.
        const wasDrawn = this.isDrawn, printer = divertPrinting(undefined);
        this.hideProgress();
        divertPrinting(printer);
        if (this.stdout === "pipe") this.hiddenUntil = currentTime() + PIPE_DELAY_SECONDS;
        if (owner !== console && (owner === process.stderr || this.stdout === "terminal")) {
          this.isMidLine = !String(args[0]).endsWith("\n");
        }
        const result = original.apply(owner, args);
        // The bar itself may still be in that queue, and would then appear after the script's line.
        if (wasDrawn && printer && !this.isMidLine) printControls(WIPE_LINE);
        return result;
      });
    };
    for (const method of ["log", "info", "debug", "warn", "error", "table", "dir"]) wrap(console, method);
    for (const stream of [process.stdout, process.stderr]) wrap(stream, "write");
  }

  private freshLine(): string {
    const text = this.isDrawn ? WIPE_LINE : this.isMidLine ? "\n" : "";
    this.isDrawn = this.isMidLine = false;
    return text;
  }
}

/** Undefined unless stderr is a terminal that can wipe a line. */
export function openTerminal(runsScript: boolean): Screen | undefined {
  if (!isatty(2) || process.env.TERM === "dumb") return undefined;
  const terminal = new Terminal(barStyle());
  if (runsScript) terminal.giveWayToScript();
  return terminal;
}
