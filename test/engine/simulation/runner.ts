// Stands for the processes of one rank: they take their time, fail as the scenario says, and answer to signals.
import type { Buffer } from "node:buffer";
import { Signal, statusOfExit } from "../../../src/base/status.ts";
import type { WorkerInfo } from "../../../src/engine/coordinator/events.ts";
import type { Assignment } from "../../../src/engine/protocol/messages.ts";
import {
  type Completion,
  type Execution,
  type Runner,
  type Stream,
  streamOf,
} from "../../../src/engine/worker/runner.ts";
import type { Running } from "./referee.ts";
import type { World } from "./world.ts";

const FAILURES = {
  exit: { status: statusOfExit(1) },
  signal: { status: Signal.terminate },
  "out-of-memory": { status: Signal.kill, outcome: "out-of-memory" },
  hang: { status: 0 },
} as const;

export interface TaskObserver {
  taskStarts(running: Running, now: number): void;
  taskEnds(running: Running, isSuccess: boolean, status: number): void;
}

export class FallibleRunner implements Runner {
  /** Streams that the worker has not released. */
  openStreams = 0;

  constructor(
    private readonly world: World,
    private readonly referee: TaskObserver,
    private readonly worker: WorkerInfo,
    /** Every task fails here. */
    private readonly isBroken: boolean,
    private readonly isAlive: () => boolean,
  ) {}

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const { world: { agenda, random, scenario, attempts, trace }, referee, worker } = this;
    const { task, id } = assignment;
    if (task < 0) {
      agenda.after(scenario.taskSeconds, () => complete({ status: 0 }));
      return { signal: () => {} };
    }
    const running = { worker, assignment };
    trace?.(`rank ${worker.address} starts ${id}`);
    referee.taskStarts(running, agenda.now);
    const { seconds, failures, failure, ignoresSignals } = scenario.tasks[task]!;
    const attempt = attempts[task]!++;
    const fails = this.isBroken ? "exit" : attempt < failures ? failure : undefined;
    let isOver = false;
    const end = (completion: Completion): void => {
      if (isOver || !this.isAlive()) return;
      isOver = true;
      trace?.(`${id} ends with status ${completion.status}`);
      referee.taskEnds(running, completion.status === 0, completion.status);
      complete({ ...completion, ...this.outputOf(task, attempt, completion.status === 0) });
    };
    // A program that cannot be started fails at once.
    if (fails === "exit" && random.chance(0.2)) end(FAILURES.exit);
    else if (fails !== "hang") agenda.after(seconds, () => end(fails ? FAILURES[fails] : { status: 0 }));
    return {
      signal(signal): void {
        if (signal === Signal.kill || !ignoresSignals) agenda.after(0.001, () => end({ status: signal }));
      },
    };
  }

  private outputOf(task: number, attempt: number, isSuccess: boolean): Pick<Completion, "stdout" | "forwards"> {
    const { files, scenario } = this.world;
    const stdout = files.stdoutOf(task, isSuccess);
    const isFromFile = scenario.tasks[task]!.options.fileForwards !== undefined;
    const forwards = files.produce(task, attempt, isSuccess)
      .map(({ target, block }) => ({ target, stream: this.counted(block, isFromFile) }));
    return { stdout: stdout && this.counted(stdout, false), forwards: forwards.length > 0 ? forwards : undefined };
  }

  private counted(bytes: Buffer, awaitsVerdict: boolean): Stream {
    this.openStreams++;
    return { ...streamOf(bytes), awaitsVerdict, release: () => void this.openStreams-- };
  }
}
