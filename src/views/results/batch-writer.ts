// Joins many small pieces into few writes.
import { Buffer } from "node:buffer";

const BATCH_BYTES = 1 << 16;

export class BatchWriter {
  private pieces: Uint8Array[] = [];
  private size = 0;

  constructor(private readonly target: (bytes: Uint8Array) => void) {}

  write(piece: Uint8Array): void {
    this.pieces.push(piece);
    this.size += piece.length;
    if (this.size >= BATCH_BYTES) this.flush();
  }

  flush(): void {
    const { pieces, size } = this;
    [this.pieces, this.size] = [[], 0];
    if (size > 0) this.target(pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces, size));
  }
}
