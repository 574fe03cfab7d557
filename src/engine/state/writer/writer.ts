// Makes every write of a live run. It blocks for as long as the disk does, so a real run keeps it on a thread of its own.
import { causeOf, trying } from "../../../base/errors.ts";
import { printControls, printText } from "../../../base/print.ts";
import { describeHolder } from "../../../system/lock/holder.ts";
import type { Lock } from "../../../system/lock/lock.ts";
import { type Disk, isOwnStream } from "../disk.ts";
import { type FoundRequest, RequestFolder } from "../request-folder.ts";
import { Commits } from "./commits.ts";
import { type Destinations, NoDestination, openDestinations } from "./destinations.ts";
import { Forwarding, ForwardingFailure } from "./forwarding.ts";
import { Log } from "./logs.ts";
import { type FileContext, NameCheck } from "./named-file.ts";
import type {
  LogKind,
  StoredAttempt,
  StreamName,
  WriteAnswer,
  WriteBatch,
  WriteRequest,
  WriterSettings,
} from "./requests.ts";
import { HEARTBEAT_SECONDS } from "./requests.ts";
import { Targets } from "./targets.ts";

export class Writer {
  private readonly context: FileContext;
  private readonly logs = new Map<string, Log>();
  private readonly commits: Commits;
  private readonly targets: Targets;
  private readonly forwarding: Forwarding;
  private readonly destinations: Destinations;
  private readonly requestFolder: RequestFolder;
  private readonly foundRequests: FoundRequest[] = [];
  private attempt: StoredAttempt = {};
  private stored: StoredAttempt[] = [];
  private readonly warnings: string[] = [];
  private error: string | undefined;
  private heartbeatAt: number;
  private hasMissedHeartbeat = false;
  /** The files belong to another run now, so nothing more is written to them. */
  private isTakenOver = false;

  /** Throws if a file cannot be opened. */
  constructor(
    { paths, outputs, openTargets }: WriterSettings,
    private readonly disk: Disk,
    private readonly clock: () => number,
    private readonly lock: Pick<Lock, "renew" | "release"> | undefined,
  ) {
    const warn = (text: string): void => void this.warnings.push(text);
    this.context = { disk, names: new NameCheck(disk), close: (file) => this.commits.closeFile(file), warn };
    this.commits = new Commits(this.open(paths.journal, "state"), this.open(paths.rescue, "state"), this.logs, clock);
    this.targets = new Targets(openTargets, this.context);
    this.forwarding = new Forwarding(disk, this.targets, this.commits, warn);
    this.destinations = openDestinations(outputs, this.context, paths.stdout);
    this.requestFolder = new RequestFolder(paths.requests, warn);
    this.heartbeatAt = clock() + HEARTBEAT_SECONDS;
  }

  handle({ requests, isUrgent, isLast }: WriteBatch): WriteAnswer {
    const { commits, stored } = this;
    this.context.names.beginBatch();
    for (const request of requests) {
      if (request.kind === "print") {
        this.guarded(() => (request.stream === "stdout" ? printText : printControls)(request.text));
      } else this.whileOwner(() => this.carryOut(request));
    }
    this.whileOwner(() => commits.write(isUrgent || isLast || this.error !== undefined));
    if (isLast) this.close();
    this.stored = [];
    return {
      stored,
      warnings: this.warnings.splice(0),
      requests: this.foundRequests.splice(0),
      error: this.error,
      committed: commits.committed,
      mayCommit: !commits.isBroken && !this.isTakenOver,
      syncPause: commits.syncPause,
      targetHitRate: this.targets.hitRate,
    };
  }

  private guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.error ??= causeOf(error);
    }
  }

  /** The last write may have stalled for so long that another run has taken over, so the lock is looked at first. */
  private whileOwner(action: () => void): void {
    if (!this.isTakenOver && this.clock() >= this.heartbeatAt) this.heartbeat();
    if (!this.isTakenOver) this.guarded(action);
  }

  private heartbeat(): void {
    try {
      const successor = this.lock?.renew();
      this.isTakenOver = successor !== undefined;
      if (successor) this.error ??= `another run has taken over (${describeHolder(successor)})`;
    } catch (error) {
      // Nothing is lost by this, so it does not end the run.
      if (!this.hasMissedHeartbeat) this.warnings.push(`cannot renew the run's owner record: ${causeOf(error)}`);
      this.hasMissedHeartbeat = true;
    }
    if (!this.isTakenOver) { for (const log of this.logs.values()) this.guarded(() => log.checkName()); }
    this.heartbeatAt = this.clock() + HEARTBEAT_SECONDS;
  }

  /** A run without the lock shares its state files, and must not put its own copies over the owner's. */
  private open(path: string, kind: LogKind): Log {
    const log = new Log(path, kind === "state" && !this.lock ? "text" : kind, this.context);
    this.logs.set(path, log);
    return log;
  }

  private carryOut(request: WriteRequest): void {
    if (request.kind === "open") this.open(request.path, request.as);
    else if (request.kind === "append") this.logs.get(request.path)!.append(request.bytes);
    else if (request.kind === "sync") this.logs.get(request.path)!.syncIfChanged();
    else if (request.kind === "look") this.foundRequests.push(...this.requestFolder.look());
    else if (request.kind === "answer") this.requestFolder.answer(request.name, request.bytes);
    else if (request.kind === "replace") {
      trying(`write ${request.path}`, () => this.replace(request.path, request.text));
    } else if (request.kind === "done") this.commits.noteDone(request.bytes, request.count);
    else if (this.error === undefined) {
      try {
        this.store(request);
      } catch (error) {
        const isForwarding = error instanceof ForwardingFailure;
        if (!isForwarding && !(error instanceof NoDestination)) throw error;
        this.attempt.failure ??= { reason: error.message, isForwarding };
      }
    }
  }

  private store(request: WriteRequest): void {
    const { attempt, forwarding, destinations } = this;
    switch (request.kind) {
      case "announce":
        return forwarding.announce(request.attempts);
      case "forward":
        return forwarding.begin();
      case "block":
        return attempt.failure ? undefined : forwarding.write(request.index, request.bytes);
      case "create":
        return destinations.begin(request.id);
      case "output":
        return this.writeOutput(request.stream, (attempt.failure && request.ifFailed) ?? request.bytes);
      case "end":
        trying("take back forwarded data", () => forwarding.end(request.isDone && !attempt.failure));
        destinations.end();
        this.stored.push(attempt);
        this.attempt = {};
    }
  }

  private writeOutput(stream: StreamName, bytes: Uint8Array): void {
    const file = this.destinations.fileFor(stream);
    if (!file) return;
    trying(`write to ${file.path}`, () => {
      this.attempt[stream] ??= {
        path: file.path,
        offset: file.isRegular && !isOwnStream(file) ? file.size() : undefined,
      };
      file.append(bytes);
    });
    this.commits.noteWritten(file, bytes.length);
  }

  private replace(path: string, text: string): void {
    const file = this.disk.openToAppend(path);
    if (file.isRegular && !isOwnStream(file)) file.truncate(0);
    file.append(text);
    file.close();
  }

  private close(): void {
    for (const log of this.logs.values()) {
      this.whileOwner(() => log.checkName());
      this.guarded(() => log.close());
    }
    this.guarded(() => this.targets.closeAll());
    this.guarded(() => this.destinations.close());
    this.guarded(() => trying("remove the run's owner record", () => this.lock?.release()));
  }
}
