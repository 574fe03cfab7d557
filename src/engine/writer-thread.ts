// The program of the writer's thread. Its first message is the setup, and the others are batches or the shared memory.
import { Buffer } from "node:buffer";
import { closeRaw, writeRaw } from "../../ffi/descriptors.ts";
import { lastErrno } from "../../ffi/errno.ts";
import { currentTime } from "../base/clock.ts";
import { causeOf } from "../base/errors.ts";
import { realDisk } from "./state/disk.ts";
import { fencedWriter, realLease, removeSecret } from "./state/lease.ts";
import { ownerLock } from "./state/owner.ts";
import type { Parcel, WriterSetup } from "./state/writer/link.ts";
import { brokenAnswer, codec, type WriteAnswer, type WriteBatch } from "./state/writer/requests.ts";
import { Writer } from "./state/writer/writer.ts";

const EINTR = 4;
const LINGER_MS = 1000;

function sendAnswer(fd: number, answer: WriteAnswer): void {
  const packed = codec.pack(answer), bytes = Buffer.allocUnsafe(4 + packed.length);
  bytes.writeUInt32LE(packed.length);
  bytes.set(packed, 4);
  for (let written = 0; written < bytes.length;) {
    const count = writeRaw(fd, bytes.subarray(written));
    // The coordinator has stopped waiting, and has closed its end.
    if (count < 0 && lastErrno() !== EINTR) return;
    written += Math.max(count, 0);
  }
}

function handlerFor({ settings }: WriterSetup): (batch: WriteBatch) => WriteAnswer {
  const { owner, paths } = settings;
  if (owner?.elastic) {
    return fencedWriter(settings, realDisk, currentTime, realLease(paths.owner, owner), () => removeSecret(paths));
  }
  const lock = settings.owner && ownerLock(settings.paths.owner, settings.owner.jobId);
  try {
    const writer = new Writer(settings, realDisk, currentTime, lock);
    return (batch) => writer.handle(batch);
  } catch (error) {
    return ({ isLast }) => {
      if (isLast) lock?.release();
      return brokenAnswer(causeOf(error));
    };
  }
}

const thread = globalThis as unknown as { onmessage: ((event: MessageEvent) => void) | null };
thread.onmessage = ({ data: setup }) => {
  const handle = handlerFor(setup);
  let shared: SharedArrayBuffer;
  thread.onmessage = ({ data }) => {
    if (data instanceof SharedArrayBuffer) return void (shared = data);
    const batch: Parcel = codec.unpack(Buffer.from(data.buffer));
    for (const [index, start, end] of batch.places) {
      Object.assign(batch.requests[index]!, { bytes: new Uint8Array(shared, start, end - start) });
    }
    sendAnswer(setup.answerFd, handle(batch));
    if (!batch.isLast) return;
    closeRaw(setup.answerFd);
    // The coordinator ends this thread, unless it has stopped waiting for it.
    setTimeout(() => thread.onmessage = null, LINGER_MS);
  };
};
