// The side of a reused process that takes TypeScript calls; see processes.ts.
import { wouldBlock, writeRaw } from "../../../ffi/descriptors.ts";
import { encodeFrame, PipeFrameReader } from "../../system/frames.ts";
import { messageCodec } from "../../system/threads/channel.ts";
import type { Call } from "./call.ts";
import type { Answer } from "./caller.ts";

export const CHANNEL = { calls: 3, answers: 4 } as const;
/** The head of a frame whose body says why the thread has ended. An answer has no head. */
export const CRASHED = "crashed";

/** If the rank has gone, the next read says so. */
export function answer(head: string, message: unknown): void {
  for (let piece of encodeFrame(head, [messageCodec.pack(message)])) {
    while (piece.length > 0) {
      const count = writeRaw(CHANNEL.answers, piece);
      if (count < 0 && !wouldBlock()) return;
      piece = piece.subarray(Math.max(0, count));
    }
  }
}

/** Returns when the rank has closed the pipe. */
export async function serveCalls(handle: (call: Call) => Answer | Promise<Answer>): Promise<void> {
  const calls: Call[] = [];
  const reader = new PipeFrameReader(CHANNEL.calls, (_, body) => calls.push(messageCodec.unpack(body)));
  answer("", "ready");
  while (reader.read() !== "ended") {
    if (calls.length === 0) continue;
    const result = handle(calls.pop()!);
    answer("", result instanceof Promise ? await result : result);
  }
}
