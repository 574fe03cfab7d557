// Fetches a stream that a worker holds, with a few chunks under way at a time.
import type { LedgerClient } from "../coordinator/ledger.ts";
import { CHUNK_BYTES, type Payload } from "../protocol/messages.ts";

const CHUNKS_UNDER_WAY = 4;

/** The worker died, or could not read its own spool. */
export class StreamLost extends Error {}

export class Puller {
  client!: LedgerClient;
  private readonly lostWorkers = new Set<number>();
  private current: { worker: number; held: number; chunks: Uint8Array[] } | undefined;

  /** No more is asked for while `hasRoom` is false, so that a stream waits with its worker when the disk is slow. */
  constructor(private readonly hasRoom: () => boolean) {}

  receive(worker: number, held: number, bytes: Uint8Array): void {
    if (this.current?.worker === worker && this.current.held === held) this.current.chunks.push(bytes);
  }

  forget(worker: number): void {
    this.lostWorkers.add(worker);
  }

  /** Passes the stream to `consume` in order, and yields whenever it has to wait. */
  *pull(worker: number, { size, bytes, held }: Payload, consume: (bytes: Uint8Array) => void): Generator<void> {
    if (bytes.length === size) return consume(bytes);
    const { chunks } = this.current = { worker, held: held!, chunks: new Array<Uint8Array>() };
    try {
      for (let asked = 0, got = 0; got < size;) {
        if (this.lostWorkers.has(worker)) throw new StreamLost(`rank ${worker} was lost with its output`);
        for (; asked < size && asked - got < CHUNKS_UNDER_WAY * CHUNK_BYTES && this.hasRoom(); asked += CHUNK_BYTES) {
          this.client.send(worker, { kind: "pull", held: held!, offset: asked });
        }
        yield;
        for (const chunk of chunks.splice(0)) {
          if (chunk.length !== Math.min(CHUNK_BYTES, size - got)) {
            throw new StreamLost("its output shrank while it was read");
          }
          consume(chunk);
          got += chunk.length;
        }
      }
    } finally {
      this.current = undefined;
    }
  }

  release(worker: number, payload: Payload | undefined, wasDelivered: boolean): void {
    if (payload?.held === undefined || this.lostWorkers.has(worker)) return;
    this.client.send(worker, { kind: "release", held: payload.held, wasDelivered });
  }
}
