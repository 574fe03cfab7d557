// Serves the client at the other end of a run's stream: takes its requests, and tells it what becomes of the tasks.
import type { Buffer } from "node:buffer";
import { constants, fstatSync, openSync } from "node:fs";
import { closeRaw, duplicateAbove } from "../../../ffi/descriptors.ts";
import { causeOf, Refusal, trying } from "../../base/errors.ts";
import { FrameStream } from "../../system/frames.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Attempt, EndedAttempt, Layout, Listener, Summary } from "../coordinator/events.ts";
import { describeOutcome } from "../coordinator/wording.ts";
import { State } from "../graph/graph.ts";
import type { Payload } from "../protocol/messages.ts";
import type { Controller } from "../run/front-end.ts";
import type { AddedTasks } from "./added-tasks.ts";
import { type RequestHandler, type RequestSender, STOP_ON_REQUEST } from "./handler.ts";
import { MessageData } from "./message.ts";
import { type Addition, REQUESTS_VERSION, type WindowFields, windowFields } from "./requests.ts";

/** Once the values of one `events` message take this much, the next ones go in another. */
const EVENTS_BYTES = 1 << 20;
/** At the end of the run, a client that reads nothing for this long is given up. */
const LAST_WAIT_SECONDS = 5;

/** `ends` is the value of `--client`. Gives two descriptors that no task inherits, to read from and to write to. */
function openEnds(ends: string): [number, number] {
  const [input = "", output = input] = ends.split(",");
  const open = (name: string, mode: number): number =>
    trying(`open ${name} for --client`, () => {
      const isInherited = /^\d+$/.test(name);
      const fd = isInherited ? Number(name) : openSync(name, mode | constants.O_NONBLOCK), stats = fstatSync(fd);
      if (stats.isSocket() || (stats.isFIFO() && input !== output)) return isInherited ? duplicateAbove(fd, 3) : fd;
      throw new Refusal(`--client takes a socket or two pipes, and ${ends} is neither`);
    }, Refusal);
  const opened: [number, number] = [open(input, constants.O_RDONLY), open(output, constants.O_WRONLY)];
  for (const fd of new Set([input, output].map(Number))) if (fd > 2) closeRaw(fd);
  return opened;
}

export class ClientSession implements Listener, RequestSender {
  private starts: string[] = [];
  private ends: object[] = [];
  private data = new MessageData();
  /** Each blocked task, with the ancestor that failed. */
  private readonly blocked = new Map<number, number>();
  private layout: Layout | undefined;
  private readonly descriptors: [number, number];
  private stream: FrameStream | undefined;

  constructor(ends: string, private readonly added: AddedTasks, private readonly controller: Controller) {
    this.descriptors = openEnds(ends);
  }

  serve(name: string, handler: RequestHandler, coordinator: Coordinator, reactor: Reactor): void {
    const onFrame = (head: Buffer, body: Buffer): void => {
      try {
        handler.handle(head, body, this);
      } catch (error) {
        coordinator.stop({ kind: "error", message: causeOf(error) });
      }
      reactor.wake();
    };
    this.stream = new FrameStream(reactor, ...this.descriptors, onFrame, () => {
      coordinator.stop(STOP_ON_REQUEST);
      reactor.wake();
    });
    const hosts = this.layout!.hosts.filter((host) => !host.isPrivate);
    const [slots, cpus] = (["slots", "cpus"] as const).map((key) => hosts.reduce((sum, host) => sum + host[key], 0));
    this.send({ kind: "ready", version: REQUESTS_VERSION, name, slots, cpus });
    // A named pipe whose writer went before it was opened never shows as readable.
    this.stream.receive();
  }

  answer(fields: object, data?: MessageData): void {
    this.sendEvents();
    this.send(fields, data);
  }

  noteAdded(tasks: readonly number[], known: readonly string[], { edges }: Addition): void {
    const { graph } = this.added.workflow;
    for (const task of known.map((id) => graph.find(id)!)) if (graph.stateOf(task) === State.done) this.skipped(task);
    if (tasks.length === 0 || graph.countIn(State.failed) === 0) return;
    for (const [parentId, childId] of edges) {
      const parent = graph.find(parentId)!;
      const cause = graph.stateOf(parent) === State.failed ? parent : this.blocked.get(parent);
      if (cause !== undefined) this.block([graph.find(childId)!], cause);
    }
  }

  /** The task was done before it was added. */
  skipped(task: number): void {
    const value = this.controller.storedValue?.(task);
    this.addEnd(task, { outcome: "done", isEarlier: true, value: value && this.data.span(value) });
    this.added.releasePayload(task);
  }

  registered(layout: Layout): void {
    this.layout = layout;
  }

  started({ id, worker }: Attempt): void {
    if (worker) this.starts.push(id);
  }

  ended({ task, isFinalFailure, result: { outcome, status, details } }: EndedAttempt): void {
    if (outcome !== "done" && !isFinalFailure) return;
    this.addEnd(task, {
      outcome,
      status: status || undefined,
      reason: isFinalFailure ? describeOutcome(outcome, status, details?.reason) : undefined,
      value: details?.value instanceof Uint8Array ? this.data.span(details.value) : undefined,
      stdout: this.outputFields(details?.stdout),
      stderr: this.outputFields(details?.stderr),
    });
    if (isFinalFailure) this.block(this.added.workflow.graph.children(task), task);
    else this.added.releasePayload(task);
  }

  requeued(tasks: readonly number[]): void {
    const causes = new Set(tasks);
    for (const [task, cause] of this.blocked) if (causes.has(cause)) this.blocked.delete(task);
  }

  tick(): void {
    this.sendEvents();
  }

  closed(summary: Summary): void {
    const { stopReason } = summary, error = stopReason?.kind === "error" ? stopReason.message : undefined;
    this.sendEvents();
    this.send({ kind: "finished", summary, error });
    this.stream?.closeWhenSent(LAST_WAIT_SECONDS);
  }

  private send(fields: object, data?: MessageData): void {
    this.stream?.send(JSON.stringify(fields), data?.pieces);
  }

  private outputFields(payload: Payload | undefined): WindowFields | undefined {
    return payload && windowFields({ ...payload, offset: payload.size - payload.bytes.length }, this.data);
  }

  /** `pending` grows by the descendants. */
  private block(pending: number[], cause: number): void {
    const { graph } = this.added.workflow;
    for (const task of pending) {
      // One that counts as running was prefetched behind its parent, and is on its way back.
      const state = graph.stateOf(task);
      if (this.blocked.has(task) || (state !== State.waiting && state !== State.running)) continue;
      this.blocked.set(task, cause);
      this.addEnd(task, { outcome: "blocked", cause: graph.id(cause) });
      for (const child of graph.children(task)) pending.push(child);
    }
  }

  private addEnd(task: number, fields: object): void {
    this.ends.push({ task: this.added.workflow.graph.id(task), ...fields });
    if (this.data.size >= EVENTS_BYTES) this.sendEvents();
  }

  private sendEvents(): void {
    if (this.starts.length + this.ends.length === 0 || !this.stream) return;
    this.send({ kind: "events", started: this.starts, ended: this.ends }, this.data);
    [this.starts, this.ends, this.data] = [[], [], new MessageData()];
  }
}
