// Writes the journal. As a listener it notes each attempt; the ledger decides when that reaches the file.
import { Buffer } from "node:buffer";
import { trying } from "../../base/errors.ts";
import type {
  Arrival,
  Attempt,
  Demand,
  EndedAttempt,
  Layout,
  Listener,
  StopReason,
  Summary,
  WorkerInfo,
} from "../coordinator/events.ts";
import type { Graph } from "../graph/graph.ts";
import type { Host } from "../graph/workflow.ts";
import type { ProcessIdentity } from "../protocol/elastic.ts";
import { AttemptRows } from "./attempt-rows.ts";
import type { AppendFile } from "./disk.ts";
import { encodeFrame, frameOf } from "./journal-frames.ts";
import { Frame, type FrameContents, type FrameKind, type HostRecord, type StampsRow } from "./journal-records.ts";
import type { QueuedLog, WriteQueue } from "./writer/queue.ts";

/** Starts are written this often, and only for attempts that are still running: the end of the others says it all. */
const STARTS_PERIOD_SECONDS = 0.1;
const ROWS_PER_FRAME = 1024;
const STAMPS_PER_FRAME = 4096;

function hostRecord({ name, cpus, memory, gpuCount: gpus, slots, isPrivate }: Host): HostRecord {
  return { name, cpus, memory, gpus, slots, isPrivate };
}

export class Journal implements Listener {
  private frames: Buffer[] = [];
  private readonly rows: AttemptRows;
  private stampsRows: StampsRow[] = [];
  /** How many numbers and ids those hold. */
  private stampsSize = 0;
  /** These are encoded together, since one short loop runs much faster than the same code amid all else. */
  private ends: EndedAttempt[] = [];
  private starts: Attempt[] = [];
  private startsLimit = ROWS_PER_FRAME;
  private startsDueAt = 0;
  private log: QueuedLog | undefined;

  constructor(
    private readonly file: AppendFile,
    private readonly name: string,
    private readonly clock: () => number,
    graph: Graph,
  ) {
    this.rows = new AttemptRows(graph);
  }

  /** From now on the writer appends to the file, and syncs it. */
  handOver(writes: WriteQueue): void {
    this.flush();
    trying(`write ${this.name}`, () => this.file.close());
    this.log = writes.logAt(this.name, () => this.flush());
  }

  add<Kind extends FrameKind>(kind: Kind, contents: FrameContents[Kind]): void {
    this.frameEnds();
    this.frames.push(encodeFrame(kind, contents));
  }

  addStamps(row: StampsRow): void {
    this.stampsRows.push(row);
    if ((this.stampsSize += 1 + row[1].length) >= STAMPS_PER_FRAME) this.frameStamps();
  }

  flush(): void {
    this.frameEnds();
    this.frameStamps();
    const { frames } = this;
    if (frames.length === 0) return;
    this.frames = [];
    const bytes = frames.length === 1 ? frames[0]! : Buffer.concat(frames);
    if (this.log) this.log.append(bytes);
    else trying(`write ${this.name}`, () => this.file.append(bytes));
  }

  /** Only before `handOver`. */
  sync(): void {
    this.flush();
    trying(`write ${this.name}`, () => this.file.sync());
  }

  registered({ hosts }: Layout): void {
    this.add(Frame.hosts, hosts.map(hostRecord));
  }

  joined({ host, isRemote }: WorkerInfo, process: ProcessIdentity, { deadline, continues }: Arrival): void {
    const record = { time: this.clock(), index: host.index, host: hostRecord(host), process, continues };
    this.add(Frame.joined, { ...record, deadline: deadline === Infinity ? null : deadline, isCoordinator: !isRemote });
  }

  left(process: ProcessIdentity, worker: WorkerInfo | undefined, cause: string): void {
    this.add(Frame.left, { time: this.clock(), index: worker?.host.index ?? null, process, cause });
  }

  demanded(demand: Demand): void {
    this.add(Frame.demand, { time: this.clock(), ...demand });
  }

  started(attempt: Attempt): void {
    if (this.starts.push(attempt) === 1) this.startsDueAt = attempt.startedAt + STARTS_PERIOD_SECONDS;
    // A restart must know that this attempt may have left a forward source behind.
    if (attempt.options.fileForwards || attempt.worker?.recordsStartsFirst) this.startsDueAt = 0;
  }

  ended(attempt: EndedAttempt): void {
    const { starts } = this, { outcome, details } = attempt.result;
    // A short task's start and end come in one report.
    if (starts.length > 0 && starts[starts.length - 1] === attempt) starts.pop();
    if (outcome === "done" && details?.stamps) this.addStamps([attempt.id, ...details.stamps]);
    if (this.ends.push(attempt) === ROWS_PER_FRAME) this.frameEnds();
  }

  stopping(reason: StopReason): void {
    this.add(Frame.stop, { time: this.clock(), reason });
    this.startsDueAt = 0;
  }

  nextTickAt(): number {
    return this.starts.length > 0 ? this.startsDueAt : Infinity;
  }

  tick(now: number): void {
    if (this.starts.length > 0 && now >= this.startsDueAt) {
      this.frameEnds();
      for (const attempt of this.starts) {
        if (!attempt.result) this.rows.addStart(attempt);
      }
      this.starts = [];
      this.frameRows(Frame.starts);
    } else if (this.starts.length >= this.startsLimit) {
      // Ended attempts that were held here would outlive a young collection, and so need a full one.
      this.starts = this.starts.filter(({ result }) => !result);
      this.startsLimit = ROWS_PER_FRAME + 2 * this.starts.length;
    }
    this.flush();
  }

  closed(summary: Summary): void {
    this.add(Frame.end, { time: this.clock(), summary });
    this.flush();
  }

  private frameStamps(): void {
    if (this.stampsSize === 0) return;
    this.frames.push(encodeFrame(Frame.stamps, this.stampsRows));
    [this.stampsRows, this.stampsSize] = [[], 0];
  }

  private frameEnds(): void {
    const { ends, rows } = this;
    if (ends.length === 0) return;
    this.ends = [];
    for (let at = 0; at < ends.length; at++) rows.addEnd(ends[at]!);
    this.frameRows(Frame.attempts);
  }

  private frameRows(kind: FrameKind): void {
    if (this.rows.count > 0) this.frames.push(frameOf(kind, this.rows.take()));
  }
}
