// Output too large for a message stays with the worker until the coordinator has pulled it.
import {
  CHUNK_BYTES,
  type Details,
  type ForwardPayload,
  HEAD_BYTES,
  INLINE_BYTES,
  type Payload,
  type Result,
  TAIL_BYTES,
} from "../protocol/messages.ts";
import type { Completion, Stream } from "./runner.ts";

function heldNumbersOf({ details }: Result): number[] {
  if (!details) return [];
  return [details.stdout, details.stderr, ...details.forwards ?? []].flatMap((payload) => payload?.held ?? []);
}

export class HeldStreams {
  /** Those that take up a file. */
  largeCount = 0;
  private readonly streams = new Map<number, Stream>();
  private lastNumber = 0;

  /** Forwarded data counts only if the attempt succeeded. */
  detailsOf(completion: Completion, hasSucceeded: boolean, reason: string | undefined): Details | undefined {
    const { stdout, stderr, forwards, peakMemory, value, isForwardingFailure, isPermanent, site, stamps } = completion;
    const hasData = stdout || stderr || forwards || peakMemory !== undefined || value !== undefined;
    if (!hasData && !reason && !isPermanent && !site && !stamps) return undefined;
    const sent = forwards?.flatMap(({ target, stream }) => {
      if (hasSucceeded && stream.size > 0) return this.forwardOf(target, stream);
      stream.release(true);
      return [];
    });
    return {
      reason,
      isForwardingFailure,
      isPermanent,
      site,
      peakMemory,
      stamps,
      value,
      stdout: stdout?.size ? this.payloadOf(stdout) : undefined,
      stderr: stderr?.size ? this.payloadOf(stderr) : undefined,
      forwards: sent?.length ? sent : undefined,
    };
  }

  chunk(held: number, offset: number): Uint8Array {
    const stream = this.streams.get(held)!;
    return stream.read(offset, Math.min(CHUNK_BYTES, stream.size - offset));
  }

  release(held: number, wasDelivered: boolean): void {
    const stream = this.streams.get(held)!;
    this.streams.delete(held);
    if (stream.size > INLINE_BYTES) this.largeCount--;
    stream.release(wasDelivered);
  }

  hasAll(result: Result): boolean {
    return heldNumbersOf(result).every((held) => this.streams.has(held));
  }

  /** Those of the result's streams that are still here. */
  releaseAll(result: Result, wasDelivered: boolean): void {
    if (this.streams.size === 0) return;
    for (const held of heldNumbersOf(result)) if (this.streams.has(held)) this.release(held, wasDelivered);
  }

  private forwardOf(target: string, stream: Stream): ForwardPayload {
    const head = stream.size > INLINE_BYTES ? stream.read(0, HEAD_BYTES) : undefined;
    return { target, head, crc: stream.crc, ...this.payloadOf(stream) };
  }

  private payloadOf(stream: Stream): Payload {
    const { size } = stream;
    const isLarge = size > INLINE_BYTES;
    const bytes = isLarge ? stream.read(size - TAIL_BYTES, TAIL_BYTES) : stream.read(0, size);
    if (!isLarge && !stream.awaitsVerdict) {
      stream.release(true);
      return { size, bytes };
    }
    if (isLarge) this.largeCount++;
    this.streams.set(++this.lastNumber, stream);
    return { size, bytes, held: this.lastNumber };
  }
}
