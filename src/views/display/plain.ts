// Drover's own messages: short, plain, and on stderr.
import { counted, formatDuration } from "../../base/units.ts";
import type {
  Attempt,
  EndedAttempt,
  Layout,
  Listener,
  StopReason,
  Summary,
  WorkerInfo,
} from "../../engine/coordinator/events.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { ProcessIdentity } from "../../engine/protocol/elastic.ts";
import type { Display } from "./display.ts";
import { Progress } from "./progress.ts";
import type { Screen } from "./screen.ts";
import { describeAttempt, describeCounts, describeEnd, FailureList, placeOf } from "./summary.ts";
import { describeStop } from "../../engine/coordinator/wording.ts";

/** Only so many failures are printed, so that they cannot bury the summary. */
const FAILURE_NOTICES = 20;

export interface PlainOptions {
  readonly screen: Screen;
  readonly workflow: Workflow;
  /** 0 is the default; -1 leaves only warnings and failures, and -2 only errors. */
  readonly verbosity: number;
  readonly showsProgress: boolean;
  readonly isElastic?: boolean;
}

class Messages implements Listener {
  private failureNotices = 0;

  constructor(private readonly options: PlainOptions, private readonly failures: FailureList) {}

  say(level: number, text: string): void {
    if (this.options.verbosity >= level) this.options.screen.print(`drover: ${text}`);
  }

  registered({ hosts }: Layout): void {
    const shown = hosts.filter((host) => !host.isPrivate);
    for (const { name, cpus, memory, slots } of shown) {
      this.say(1, `host ${name}: ${counted(cpus, "CPU")}, ${memory} MB, ${counted(slots, "slot")}`);
    }
  }

  joined({ host: { cpus, memory, slots } }: WorkerInfo, { host, pid }: ProcessIdentity): void {
    this.say(
      1,
      `process ${pid} on ${host} has joined: ${counted(cpus, "CPU")}, ${memory} MB, ${counted(slots, "slot")}`,
    );
  }

  left({ host, pid }: ProcessIdentity, _: WorkerInfo | undefined, cause: string): void {
    this.say(1, `process ${pid} on ${host} has left: ${cause}`);
  }

  fellShort(attempt: EndedAttempt): void {
    const { id, isFinalFailure, result: { outcome } } = attempt;
    if (outcome === "interrupted") return;
    if (outcome === "paused") return this.say(1, `task ${id} paused: ${describeAttempt(attempt)}`);
    const level = ++this.failureNotices > FAILURE_NOTICES ? 1 : 0;
    this.say(
      level,
      `task ${id} failed${placeOf(attempt)}: ${describeAttempt(attempt)}${isFinalFailure ? "" : "; trying again"}`,
    );
    if (this.failureNotices === FAILURE_NOTICES) this.say(0, "further failures are only counted, unless -v is given");
  }

  warned(text: string): void {
    this.say(-1, `warning: ${text}`);
  }

  stopping(reason: StopReason): void {
    if (reason.kind === "error") this.say(-Infinity, `error: ${reason.message}`);
    else if (reason.kind === "left" || this.options.isElastic) this.say(0, "handing the run over");
    else this.say(0, `${describeStop(reason).replace("stopped by", "stopping on")}; ending the running tasks`);
  }

  summarised(summary: Summary): void {
    const level = summary.done === summary.total ? 0 : -1;
    this.say(level, [describeCounts(summary), ...this.failures.describe(summary)].join("\n"));
    const end = describeEnd(summary);
    if (end) this.say(level, end);
  }
}

/** The lines of -v. */
function taskLines(messages: Messages): Listener {
  return {
    started({ id, worker }: Attempt): void {
      if (worker) messages.say(1, `task ${id} started on ${worker.host.name}`);
    },
    ended({ id, result: { outcome, seconds } }: EndedAttempt): void {
      if (outcome !== "done" && outcome !== "interrupted") return;
      messages.say(1, `task ${id} ${outcome} after ${formatDuration(seconds)}`);
    },
  };
}

export function plainDisplay(options: PlainOptions): Display {
  const { workflow, screen, showsProgress, verbosity } = options;
  const failures = new FailureList(workflow);
  const messages = new Messages(options, failures);
  const progress = showsProgress && verbosity >= 0 ? [new Progress(workflow.graph, screen)] : [];
  return {
    listeners: [screen, ...progress, failures, messages, ...verbosity >= 1 ? [taskLines(messages)] : []],
    warn: (text) => messages.warned(text),
    beforeOutput: (file, bytes) => screen.beforeOutput(file, bytes),
  };
}
