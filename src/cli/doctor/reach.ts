// `drover doctor --elastic`: the ranks of a launcher meet through files in the working folder and call each other over
// TLS, as the processes of an elastic run would. Each calls rank 0 and the next rank, so that every host is tried both
// as a worker and as a coordinator.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { causeOf, errorCode, trying } from "../../base/errors.ts";
import { ensureFolder } from "../../base/folders.ts";
import { counted } from "../../base/units.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import type { RankFacts } from "../../system/host/capacity.ts";
import type { Launcher } from "../../system/mpi/launcher.ts";
import { type OwnAddresses, ownAddresses } from "../../system/network/addresses.ts";
import { Network } from "../../system/network/network.ts";
import { makeSecret, readSecret, writeSecret } from "../../system/network/secret.ts";
import { Reactor } from "../../system/reactor.ts";
import { range } from "../../system/system.ts";
import type { Examination } from "./examine.ts";

/** NFS may take half a minute to show a new file. */
const ANSWER_SECONDS = 45;
const POLL_SECONDS = 0.1;
const PROBLEMS_SHOWN = 10;

interface Presence {
  readonly facts: RankFacts;
  readonly addresses: readonly string[];
  readonly port: number;
}

class Meeting {
  private readonly reactor = new Reactor();
  private readonly network = new Network(this.reactor);
  private readonly folder = `.drover-doctor-${batchJobId() ?? "local"}-${process.env.SLURM_STEP_ID ?? 0}`;

  constructor(private readonly rank: number, private readonly size: number) {}

  /** Only rank 0 learns of the others. */
  async attend(exam: Examination, own: OwnAddresses): Promise<void> {
    const { rank, size, folder } = this;
    try {
      await this.publish(exam.ranks[0]!, own);
      const callees = [...new Set([0, (rank + 1) % size])].filter((other) => other !== rank || size === 1);
      const problems: string[] = [];
      for (const other of callees) problems.push(...await this.call(exam.ranks[0]!.hostname, other));
      this.write(`${rank}.result`, problems);
      if (rank === 0) return await this.collect(exam);
      // Its port must stay open until its caller is done.
      await this.waitFor(() => this.read("0.json") === undefined || undefined, 3 * ANSWER_SECONDS);
    } finally {
      if (rank === 0) trying(`remove ${folder}`, () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
      await this.network.end();
    }
  }

  private async publish(facts: RankFacts, { bound, published }: OwnAddresses): Promise<void> {
    const { folder, rank } = this, secret = makeSecret();
    ensureFolder(folder, 0o700);
    writeSecret(`${folder}/${rank}.secret`, secret);
    const port = await this.network.listen(secret, bound, { received: () => {}, closed: () => {} });
    this.write(`${rank}.json`, { facts, addresses: published, port } satisfies Presence);
  }

  /** Gives what went wrong, if anything. */
  private async call(host: string, other: number): Promise<string[]> {
    const presence = await this.waitFor(() => this.read<Presence>(`${other}.json`), ANSWER_SECONDS);
    if (!presence) return [`${host} does not see the files of rank ${other}; is this folder shared between the hosts?`];
    let outcome: string[] | undefined;
    this.network.dial(readSecret(`${this.folder}/${other}.secret`), presence.addresses, presence.port, {
      opened: () => outcome = [],
      received: () => {},
      closed: (_, cause) => outcome ??= [`${host} cannot reach ${presence.facts.hostname} (${cause})`],
    });
    return await this.waitFor(() => outcome, ANSWER_SECONDS) ??
      [`${host} has no answer from ${presence.facts.hostname}`];
  }

  private async collect(exam: Examination): Promise<void> {
    const results = new Map<number, string[]>();
    await this.waitFor(() => {
      for (const rank of range(this.size)) {
        const result = results.get(rank) ?? this.read<string[]>(`${rank}.result`);
        if (result) results.set(rank, result);
      }
      return results.size === this.size || undefined;
    }, ANSWER_SECONDS);
    for (const rank of results.keys()) if (rank > 0) exam.ranks.push(this.read<Presence>(`${rank}.json`)!.facts);
    const problems = [...results.values()].flat(), silent = this.size - results.size;
    exam.problems.push(...problems.slice(0, PROBLEMS_SHOWN));
    if (problems.length > PROBLEMS_SHOWN) exam.problems.push(`${problems.length - PROBLEMS_SHOWN} more calls failed`);
    if (silent > 0) exam.problems.push(`no word came from ${counted(silent, "rank")} through this folder`);
  }

  private async waitFor<T>(look: () => T | undefined, seconds: number): Promise<T | undefined> {
    for (const end = currentTime() + seconds;; await this.reactor.wait(currentTime() + POLL_SECONDS)) {
      const found = look();
      if (found !== undefined || currentTime() > end) return found;
    }
  }

  private write(name: string, value: unknown): void {
    const path = `${this.folder}/${name}`;
    trying(`write ${path}`, () => {
      writeFileSync(`${path}.new`, JSON.stringify(value));
      renameSync(`${path}.new`, path);
    });
  }

  private read<T>(name: string): T | undefined {
    try {
      return JSON.parse(readFileSync(`${this.folder}/${name}`, "utf8"));
    } catch (error) {
      if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ESTALE") throw error;
    }
  }
}

export async function examineNetwork(
  launcher: Launcher | undefined,
  facts: RankFacts,
  chosen: string | undefined,
): Promise<Examination> {
  const [own, size] = [ownAddresses(chosen), launcher?.size ?? 1];
  const exam: Examination = { libraries: [], ranks: [facts], warnings: [], problems: [] };
  try {
    await new Meeting(size > 1 ? launcher!.rank : 0, size).attend(exam, own);
  } catch (error) {
    exam.problems.push(causeOf(error));
  }
  const verdict = size > 1
    ? `all ${size} processes reach each other over TCP`
    : "a port can be opened and reached from here";
  exam.network = `${exam.problems.length > 0 ? "see below" : verdict}; this host has ${own.published.join(", ")}`;
  return exam;
}
