// Make's rule, for the tasks that name files: one is stale if an output is missing or an input is not as it was.
import process from "node:process";
import { FloatColumn, IntColumn } from "../../base/column.ts";
import { Refusal } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { Detail, MISSING } from "../../system/stamps/stamp.ts";
import { MOST_STAMP_THREADS, Stamper } from "../../system/stamps/stamper.ts";
import type { DeclaredFiles } from "../graph/declared-files.ts";
import { noteGarbage } from "../graph/garbage.ts";
import type { Staleness, StaleTasks, Workflow } from "../graph/workflow.ts";
import { FileRecords } from "./file-records.ts";
import type { StampsRow } from "./journal-records.ts";
import { EDITED_INPUTS } from "./past-attempts.ts";

const MOST_PATHS_PER_REQUEST = 1024;
const MISSING_INPUTS_NAMED = 10;

const NO_RECORD: Staleness = { reason: "there is no record of the files that it read" };
const OTHER_INPUTS: Staleness = { reason: "the list of files that it reads changed" };

/** The first of `files` whose hash is not among the recorded ones. A hash covers the path, so their order may change. */
function findChanged(files: readonly number[], seen: FloatColumn, recorded: readonly number[]): number | undefined {
  let all: Set<number> | undefined;
  for (let at = 0; at < files.length; at++) {
    const hash = seen.get(files[at]!);
    if (hash !== recorded[at] && (Number.isNaN(hash) || !(all ??= new Set(recorded)).has(hash))) return files[at];
  }
  return undefined;
}

export class FileCheck {
  private readonly files: DeclaredFiles;
  private readonly stamper = new Stamper();
  /** By file, as it was last seen. */
  private readonly isThere = new IntColumn();
  private readonly stamps = new FloatColumn();
  private readonly checksums = new FloatColumn();
  /** By file, the `Detail` that the next `look` is to get; and the files that have one. */
  private readonly wantedDetails = new IntColumn();
  private wanted = new IntColumn();
  private updates: StampsRow[] = [];

  constructor(
    private readonly workflow: Workflow,
    private readonly usesChecksums: boolean,
    private readonly records: FileRecords,
  ) {
    this.files = workflow.graph.files;
  }

  /** `tasks` are on record as done. It is iterated twice. */
  async findStale(tasks: Iterable<number>): Promise<StaleTasks> {
    const { files } = this, stale: StaleTasks = new Map();
    for (const task of tasks) {
      noteGarbage();
      for (const file of files.readsOf(task)) this.want(file, this.usesChecksums ? Detail.checksum : Detail.stamp);
      for (const file of files.expectedOf(task)) this.want(file, Detail.existence);
    }
    await this.look();
    for (const task of tasks) {
      noteGarbage();
      const staleness = this.judgeOutputs(task) ?? this.judgeInputs(task);
      if (!staleness) continue;
      if (!files.warnsOfChanges(task)) stale.set(task, staleness);
      else if (staleness !== NO_RECORD) stale.set(task, { ...EDITED_INPUTS, reason: staleness.reason });
    }
    return stale;
  }

  /** New records for the tasks that were found up to date by their checksums or, for lack of those, by their stamps. */
  takeUpdates(): StampsRow[] {
    const { updates } = this;
    this.updates = [];
    return updates;
  }

  /** Throws a Refusal if one of the tasks reads a file that does not exist and that no task writes. */
  async refuseMissingInputs(tasks: Int32Array): Promise<void> {
    const { files, workflow: { graph, sourceFile } } = this;
    const readers = tasks.filter((task) => !files.warnsOfChanges(task));
    const sourcesOf = (task: number): number[] => files.readsOf(task).filter((file) => files.isSource(file));
    for (const task of readers) for (const file of sourcesOf(task)) this.want(file, Detail.existence);
    await this.look();
    const missing = new Set<number>(), lines: string[] = [];
    for (const task of readers) {
      for (const file of sourcesOf(task)) {
        if (this.isThere.get(file) || missing.has(file) || missing.add(file).size > MISSING_INPUTS_NAMED) continue;
        const place = sourceFile && graph.lineOf(task) ? `${sourceFile}:${graph.lineOf(task)}: ` : "";
        lines.push(
          `${place}task ${graph.id(task)} reads ${files.pathOf(file)}, which does not exist and which no task writes`,
        );
      }
    }
    if (missing.size > lines.length) lines.push(`and ${counted(missing.size - lines.length, "more missing input")}`);
    if (lines.length > 0) throw new Refusal(lines.join("\n"));
  }

  private judgeOutputs(task: number): Staleness | undefined {
    const missing = this.files.expectedOf(task).find((file) => !this.isThere.get(file));
    return missing === undefined ? undefined : { reason: `${this.files.pathOf(missing)} is missing` };
  }

  private judgeInputs(task: number): Staleness | undefined {
    const { files, stamps, checksums, usesChecksums } = this;
    const reads = files.readsOf(task);
    if (reads.length === 0) return undefined;
    const record = this.records.of(task);
    if (!record) return NO_RECORD;
    if (record.stamps.length !== reads.length) return OTHER_INPUTS;
    const byContent = usesChecksums && record.checksums.length > 0;
    const changed = byContent
      ? findChanged(reads, checksums, record.checksums)
      : findChanged(reads, stamps, record.stamps);
    if (changed !== undefined) {
      return {
        reason: `${files.pathOf(changed)} ${this.isThere.get(changed) ? "changed" : "is missing"}`,
        isOfInput: true,
      };
    }
    if (usesChecksums && (!byContent || findChanged(reads, stamps, record.stamps) !== undefined)) {
      const id = this.workflow.graph.id(task);
      this.updates.push([id, reads.map((file) => stamps.get(file)), reads.map((file) => checksums.get(file))]);
    }
    return undefined;
  }

  private want(file: number, detail: number): void {
    const earlier = this.wantedDetails.get(file);
    if (earlier === 0) this.wanted.push(file);
    if (earlier < detail) this.wantedDetails.set(file, detail);
  }

  /** Looks at each wanted file once. Other calls may begin before this one ends. */
  private async look(): Promise<void> {
    const { wanted, wantedDetails, wanted: { length } } = this, details = new IntColumn();
    this.wanted = new IntColumn();
    for (let at = 0; at < length; at++) {
      details.push(wantedDetails.get(wanted.get(at)));
      wantedDetails.set(wanted.get(at), 0);
    }
    // Requests are made as they are needed, since a million paths would take much memory as strings.
    const size = Math.min(MOST_PATHS_PER_REQUEST, Math.ceil(length / MOST_STAMP_THREADS / 4));
    let next = 0;
    const askInTurn = async (): Promise<void> => {
      while (next < length) {
        const [start, count] = [next, Math.min(size, length - next)];
        next += count;
        await this.lookAt(wanted.slice(start, count), details.slice(start, count));
      }
    };
    const askers = Array.from({ length: Math.min(length, MOST_STAMP_THREADS + 1) }, askInTurn);
    await Promise.all(askers).finally(() => next = length);
  }

  private async lookAt(batch: number[], details: number[]): Promise<void> {
    const { files } = this, folder = files.folder === process.cwd() ? undefined : files.folder;
    const found = await this.stamper.take({ folder, paths: files.joinedPaths(batch), details });
    batch.forEach((file, at) => {
      noteGarbage();
      this.isThere.set(file, found.stamps[at] === MISSING ? 0 : 1);
      if (details[at]! >= Detail.stamp) this.stamps.set(file, found.stamps[at]!);
      if (details[at] === Detail.checksum) this.checksums.set(file, found.checksums[at]!);
    });
  }
}

/** For all the tasks of a workflow, done or not. */
export function refuseMissingInputs(workflow: Workflow): Promise<void> {
  const tasks = new Int32Array(workflow.graph.size).map((_, task) => task);
  return new FileCheck(workflow, false, new FileRecords(workflow)).refuseMissingInputs(tasks);
}
