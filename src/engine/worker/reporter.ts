// Collects what happens at a worker into reports. They go on a timer, and early when someone is waiting for them.
import type { Report, ReportPace, Result } from "../protocol/messages.ts";

const MOST_RESULTS = 1024;
const MOST_BYTES = 256 * 1024;

function emptyReport(): Report {
  return { kind: "report", results: [], starts: [], returned: [] };
}

export class Reporter {
  pace: ReportPace = { interval: 0, leastGap: 0 };
  /** How many results it has been given in all. */
  resultCount = 0;
  private report = emptyReport();
  private bytes = 0;
  private hasNews = false;
  private isUrgent = false;
  private sentAt = 0;

  /** When the next report should be sent. */
  get dueAt(): number {
    if (!this.hasNews) return Infinity;
    return this.isFull ? 0 : this.sentAt + (this.isUrgent ? this.pace.leastGap : this.pace.interval);
  }

  get isFull(): boolean {
    return this.report.results.length >= MOST_RESULTS || this.bytes >= MOST_BYTES;
  }

  addStart(task: number): void {
    this.report.starts.push(task, this.report.results.length);
    this.hasNews = true;
  }

  addResult(result: Result): void {
    this.report.results.push(result);
    this.resultCount++;
    this.hasNews = true;
    if (result.outcome !== "done") this.hurry();
    if (!result.details) return;
    const { stdout, stderr, forwards, value } = result.details;
    this.bytes += (stdout?.bytes.length ?? 0) + (stderr?.bytes.length ?? 0);
    if (value instanceof Uint8Array) this.bytes += value.length;
    for (const { bytes } of forwards ?? []) this.bytes += bytes.length;
    // Output that is held here takes up a file until the coordinator has fetched it.
    if (stdout?.held !== undefined || stderr?.held !== undefined || forwards?.some(({ held }) => held)) this.hurry();
  }

  addReturned(task: number): void {
    this.report.returned.push(task);
    this.hurry();
  }

  /** The next report goes early, even if it is empty. */
  hurry(): void {
    this.hasNews = this.isUrgent = true;
  }

  take(now: number): Report {
    const { report } = this;
    this.report = emptyReport();
    this.bytes = 0;
    this.hasNews = this.isUrgent = false;
    this.sentAt = now;
    return report;
  }
}
