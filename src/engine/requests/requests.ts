// What a client may ask of a live run, and what it is told. docs/protocol.md specifies it.
import { Refusal } from "../../base/errors.ts";
import type { StreamWindow } from "../protocol/messages.ts";
import type { DataSpan, MessageData } from "./message.ts";

export const REQUESTS_VERSION = 1;

/** It has either `argv` or a `command`, which is a line as in a list of commands. */
export interface NewTask {
  readonly id: string;
  readonly argv?: string[];
  readonly command?: string;
  /** The words of a TASK line before its program. */
  readonly options?: string[];
  readonly program?: string;
  readonly runner?: string;
  readonly payload?: Uint8Array;
  readonly line?: number;
}

export type NewEdge = readonly [parent: string, child: string, line?: number];

export interface Addition {
  readonly tasks: readonly NewTask[];
  readonly edges: readonly NewEdge[];
  /** The ids of tasks whose values the client will not use again. */
  readonly release?: readonly string[];
}

export interface OutputRequest {
  readonly task: string;
  readonly attempt?: number;
  readonly stdout?: number;
  readonly stderr?: number;
}

export type ClientRequest =
  | { readonly kind: "add" } & Addition
  | { readonly kind: "cancel"; readonly tasks: readonly string[]; readonly ifUnstarted?: boolean }
  | { readonly kind: "output" } & OutputRequest
  | { readonly kind: "close" }
  | { readonly kind: "stop" };

export interface AdditionProblem {
  readonly text: string;
  readonly task?: string;
  readonly line?: number;
}

export class AdditionRefusal extends Refusal {
  constructor(readonly problems: readonly AdditionProblem[]) {
    super(problems.map(({ text }) => text).join("\n"));
  }
}

export type WindowFields = Omit<StreamWindow, "bytes"> & { readonly bytes: DataSpan };

export function windowFields({ size, offset, bytes }: StreamWindow, data: MessageData): WindowFields {
  return { size, offset, bytes: data.span(bytes) };
}

/** By the kind of the request. */
export interface Answers {
  add: { added: number; known: number };
  cancel: { cancelled: string[] };
  output: { attempt: null } | { attempt: number; isRunning: boolean; stdout: WindowFields; stderr: WindowFields };
  close: object;
  stop: object;
}

export interface ErrorAnswer {
  readonly error: string;
  readonly problems?: readonly AdditionProblem[];
}
