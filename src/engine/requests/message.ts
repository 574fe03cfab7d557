// The messages of docs/protocol.md: a JSON object as a frame's head, and as its body the data that the spans point into.
import { Buffer } from "node:buffer";
import { Refusal } from "../../base/errors.ts";
import { encodeFrame } from "../../system/frames.ts";

export type DataSpan = [offset: number, length: number];

/** Collects the data of one message. */
export class MessageData {
  readonly pieces: Uint8Array[] = [];
  size = 0;

  /** The bytes must not change until the message is sent. */
  span(bytes: Uint8Array): DataSpan {
    this.pieces.push(bytes);
    this.size += bytes.length;
    return [this.size - bytes.length, bytes.length];
  }
}

/** The content of a file that holds one message. */
export function encodeMessage(fields: object, data?: MessageData): Buffer {
  return Buffer.concat(encodeFrame(JSON.stringify(fields), data?.pieces ?? []));
}

/** Throws a Refusal if it is not a JSON object. */
export function parseHead(head: Buffer): Record<string, unknown> {
  let fields: unknown;
  try {
    fields = JSON.parse(head.toString());
  } catch (error) {
    throw new Refusal(`the message is not JSON: ${(error as Error).message}`);
  }
  if (typeof fields !== "object" || fields === null) throw new Refusal("the message is not a JSON object");
  return fields as Record<string, unknown>;
}
