// The parent's side of calling functions on threads.
import type { Reactor } from "../../system/reactor.ts";
import { Threads } from "../../system/threads/threads.ts";
import type { Call, Printed, Returned } from "./call.ts";
import { describeThrown, type Thrown } from "./stack.ts";

export type Answer = readonly [returned: Returned, hasMadeFolder: boolean];
export type FunctionThreads = Threads<Call, Answer, Printed>;

export function functionThreads(reactor?: Reactor): FunctionThreads {
  return new Threads("api/thread", reactor);
}

export function describeCrash(error: unknown, exitCode: number): Thrown {
  if (error === undefined) return { summary: `its thread exited with code ${exitCode}`, text: "" };
  const { summary, text } = describeThrown(error);
  return { summary: `its thread crashed: ${summary}`, text };
}
