// Stands for the writer's thread in a simulation. Packing a batch is part of the coordinator's step; writing is not.
import { Buffer } from "node:buffer";
import type { Agenda } from "../../src/engine/simulation/agenda.ts";
import { codec, type WriteAnswer, type WriteBatch, type WriterLink } from "../../src/engine/state/writer/requests.ts";
import type { Writer } from "../../src/engine/state/writer/writer.ts";

export class InlineWriter implements WriterLink {
  writer!: Writer;
  private answer: WriteAnswer | undefined;

  constructor(private readonly agenda: Agenda, private readonly wake: () => void) {}

  send(batch: WriteBatch): void {
    const packed = Buffer.from(codec.pack(batch));
    this.agenda.at(this.agenda.now, () => {
      const start = performance.now();
      const answer = this.writer.handle(codec.unpack(packed));
      this.agenda.at(this.agenda.now + (performance.now() - start) / 1000, () => {
        this.answer = answer;
        this.wake();
      });
    });
  }

  receive(): WriteAnswer | undefined {
    const { answer } = this;
    this.answer = undefined;
    return answer;
  }
}
