// The production writer, on a simulated thread: a batch takes time to arrive and to sync, and may stall for minutes.
import { Buffer } from "node:buffer";
import {
  codec,
  type WriteAnswer,
  type WriteBatch,
  type WriterLink,
} from "../../../src/engine/state/writer/requests.ts";
import type { Writer } from "../../../src/engine/state/writer/writer.ts";
import type { World } from "./world.ts";

const HAND_OVER_SECONDS = 0.0001;

export class SimulatedWriter implements WriterLink {
  writer!: Pick<Writer, "handle">;
  /** Spent in syncs during the present batch. */
  spentSeconds = 0;
  private answer: WriteAnswer | undefined;

  constructor(
    private readonly world: World,
    private readonly stallOdds: number,
    private readonly owner: { readonly isAlive: boolean; readonly frozenUntil?: number; wake(): void },
  ) {}

  send(batch: WriteBatch): void {
    const { agenda, random, trace } = this.world;
    const packed = Buffer.from(codec.pack(batch));
    const isStalled = batch.requests.length > 0 && random.chance(this.stallOdds);
    const delay = isStalled ? random.magnitude(0.5, 300) : HAND_OVER_SECONDS * random.fraction();
    if (isStalled) trace?.(`disk: stalls for ${delay}s`);
    const handle = (): void => {
      const { isAlive, frozenUntil = 0 } = this.owner;
      if (!isAlive) return;
      if (frozenUntil > agenda.now) return agenda.at(frozenUntil, handle);
      const answer = this.writer.handle(codec.unpack(packed));
      agenda.at(agenda.now + this.spentSeconds, () => {
        this.answer = answer;
        this.owner.wake();
      });
      this.spentSeconds = 0;
    };
    agenda.at(agenda.now + delay, handle);
  }

  receive(): WriteAnswer | undefined {
    const { answer } = this;
    this.answer = undefined;
    return answer;
  }
}
