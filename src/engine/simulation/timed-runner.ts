// Stands for the processes of one rank when nothing goes wrong: each takes its time and succeeds.
import type { Assignment } from "../protocol/messages.ts";
import type { Completion, Execution, Runner } from "../worker/runner.ts";
import type { Agenda } from "./agenda.ts";

/** A rank starts one process at a time. */
const SPAWN_SECONDS = 0.0004;
const SUCCESS: Completion = { status: 0 };
const UNSTOPPABLE: Execution = { signal: () => {} };

export class TimedRunner implements Runner {
  private freeAt = 0;

  /** `secondsOf` includes the start of the process, as the journal's times do. */
  constructor(
    private readonly agenda: Agenda,
    private readonly secondsOf: (task: number, start: number) => number,
    private readonly completionOf = (_task: number): Completion => SUCCESS,
  ) {}

  start({ task }: Assignment, complete: (completion: Completion) => void): Execution {
    const start = Math.max(this.agenda.now, this.freeAt);
    this.freeAt = start + SPAWN_SECONDS;
    this.agenda.at(Math.max(this.freeAt, start + this.secondsOf(task, start)), () => complete(this.completionOf(task)));
    return UNSTOPPABLE;
  }
}
