// The calls and commands that a script has added, and their values. A named run stores those for the script's next start.
import { Buffer } from "node:buffer";
import { counted } from "../../base/units.ts";
import type { EndedAttempt } from "../../engine/coordinator/events.ts";
import type { Graph } from "../../engine/graph/graph.ts";
import type { TaskSpec } from "../../engine/graph/task.ts";
import type { Staleness, StaleTasks } from "../../engine/graph/workflow.ts";
import type { Payload } from "../../engine/protocol/messages.ts";
import type { Addition } from "../../engine/requests/requests.ts";
import type { PythonCall } from "../../runners/function/python.ts";
import { parseTaskOptions } from "../dag/task-options.ts";
import type { Stored, ValueStore } from "../value-store.ts";

/** Calls with more than this to take along are not queued at a worker by the thousand. */
const PREFETCHED_BYTES = 32 * 1024;
/** One message carries a call with all its inputs, and MPI counts its bytes in 31 bits. */
const LARGEST_CALL_BYTES = 1.5 * 2 ** 30;
const NEWLINE = 10;

const NO_VALUE: Staleness = { reason: "no value is stored for its parents' values" };
const EDITED: Staleness = {
  reason: "its function changed",
  warning: (count) => `the function or global variables of ${counted(count, "done call")} have changed`,
};

interface ScriptCall {
  /** A checksum of its function. */
  readonly version: number;
  /** Both are emptied when it is done, so that the values of its ancestors can go. */
  parents: ScriptCall[];
  inputs: ScriptCall[];
  value?: Uint8Array;
  stored?: Stored;
}

/** A call's payload begins with a line that holds its version and the ids of its inputs. The pickle follows. */
function pickleOf(payload: Uint8Array): Uint8Array {
  return payload.subarray(payload.indexOf(NEWLINE) + 1);
}

function headerOf(payload: Uint8Array): string[] {
  return Buffer.from(payload.buffer, payload.byteOffset, Math.max(0, payload.indexOf(NEWLINE))).toString().split(" ");
}

/** Null for a stream of which the coordinator has only the end. */
function textOf(stream: Payload | undefined): string | null {
  if (!stream) return "";
  return stream.bytes.length === stream.size ? Buffer.from(stream.bytes).toString() : null;
}

export class ScriptCalls {
  store: ValueStore | undefined;
  /** By task, until the script has dropped its future. A child keeps its parents for as long as it needs them. */
  private readonly calls = new Map<number, ScriptCall>();

  constructor(private readonly graph: Graph) {}

  add(numbers: readonly number[], { tasks, edges, release = [] }: Addition): void {
    const { graph, calls } = this;
    const callNamed = (id: string): ScriptCall | undefined => calls.get(graph.find(id) ?? -1);
    const areAllNew = numbers.length === tasks.length;
    tasks.forEach(({ id, payload, options = [] }, at) => {
      const task = areAllNew ? numbers[at]! : graph.find(id)!;
      if (!areAllNew && !numbers.includes(task)) return;
      const [version = 0, ...inputs] = payload ? headerOf(payload) : [];
      // An input that is unknown has no value, which fails the call when its turn comes.
      const known = inputs.map((input) => callNamed(input) ?? { version: 0, parents: [], inputs: [] });
      calls.set(task, { version: Number(version), parents: [], inputs: known });
      if (inputs.length > 0 || (payload?.length ?? 0) > PREFETCHED_BYTES) {
        graph.forbidPrefetch(task, parseTaskOptions(options));
      }
    });
    for (const [parentId, childId] of this.store ? edges : []) {
      const parent = callNamed(parentId);
      if (parent) callNamed(childId)?.parents.push(parent);
    }
    for (const id of release) calls.delete(graph.find(id) ?? -1);
  }

  specOf(task: number, spec: TaskSpec): TaskSpec {
    if (!(spec.payload instanceof Uint8Array)) return spec;
    return { ...spec, payload: this.pythonCall(spec.payload, this.calls.get(task)?.inputs ?? []) };
  }

  valueOf(task: number): Uint8Array | undefined {
    const call = this.calls.get(task);
    return call && this.read(call);
  }

  /** Before the scheduler hears of it, so that the value is there for the children. */
  exited(attempt: EndedAttempt): void {
    const { task, result } = attempt, call = this.calls.get(task);
    if (!call || result.outcome !== "done") return;
    const details = result.details ??= {};
    const [stdout, stderr] = details.value ? [] : [textOf(details.stdout), textOf(details.stderr)];
    details.value ??= Buffer.from(JSON.stringify({ argv: attempt.spec.argv, stdout, stderr }));
    const value = details.value as Uint8Array;
    if (this.store) call.stored = { offset: this.store.add(attempt.id, 0, call.version, value), length: value.length };
    else call.value = value;
    call.parents = call.inputs = [];
  }

  /** An id stands for the call's arguments and parents, so only what it cannot show is looked at. */
  findStale(tasks: Iterable<number>): StaleTasks {
    const stale: StaleTasks = new Map();
    for (const task of tasks) {
      const [{ parents, version }, past] = [this.calls.get(task)!, this.store?.past.get(this.graph.id(task))];
      // A value that was stored before a parent's was made from an older one.
      if (!past || parents.some(({ stored }) => !stored || stored.offset > past.offset)) stale.set(task, NO_VALUE);
      else if (past.version !== version) stale.set(task, EDITED);
    }
    return stale;
  }

  skipped(task: number): void {
    const call = this.calls.get(task)!;
    call.stored = this.store!.past.get(this.graph.id(task));
    call.parents = call.inputs = [];
  }

  private read({ value, stored }: ScriptCall): Uint8Array | undefined {
    return stored ? this.store!.read(stored) : value;
  }

  private pythonCall(payload: Uint8Array, inputs: readonly ScriptCall[]): PythonCall {
    const size = inputs.reduce((sum, { value, stored }) => sum + ((stored ?? value)?.length ?? 0), payload.length);
    if (size > LARGEST_CALL_BYTES) return "its arguments take more than 1.5 GB together; pass them as files";
    const values = inputs.map((input) => this.read(input));
    return values.every((value) => value !== undefined) ? [pickleOf(payload), ...values] : "an input has no value";
  }
}
