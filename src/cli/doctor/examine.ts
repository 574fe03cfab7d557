// Looks at the machine and the job the way a run would.
import { Buffer } from "node:buffer";
import process from "node:process";
import type { MpiLibrary } from "../../../ffi/mpi-library.ts";
import type { MpiWorld } from "../../../ffi/mpi.ts";
import { sleepSync } from "../../base/clock.ts";
import { Refusal } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { combineRanks, probeRank, type RankFacts, unusedGrants } from "../../system/host/capacity.ts";
import type { Launcher } from "../../system/mpi/launcher.ts";
import { findMpiLibrary } from "../../system/mpi/search.ts";
import { allocationEndTime, batchJobId } from "../../system/batch/allocation.ts";
import { chooseLibrary, joinWorld } from "../../system/mpi/world.ts";

const ANSWER_SECONDS = 30;
const POLL_SECONDS = 0.002;

export interface Findings {
  launcher: string | null;
  ranks: number;
  /** Among several ranks, the library in use. Alone, those that a launch would pick from. */
  mpiLibraries: { version: string; path: string; abi: string }[];
  hosts: { name: string; ranks: number; cpus: number; memory: number; gpus: number }[];
  /** Only with `--elastic`. */
  network?: string;
  job: string | null;
  timeLeft: number | null;
  warnings: string[];
  /** What would keep a run from starting. */
  problems: string[];
}

/** What was learnt about MPI, and from the ranks that answered. */
export interface Examination {
  libraries: MpiLibrary[];
  ranks: RankFacts[];
  warnings: string[];
  problems: string[];
  world?: MpiWorld;
  network?: string;
}

function recordingRefusal(exam: Examination, action: () => void): Examination {
  try {
    action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    exam.problems.push(error.message);
  }
  return exam;
}

export function examineAlone(launcher: Launcher | undefined, named: string | undefined): Examination {
  const exam: Examination = {
    libraries: [],
    ranks: [probeRank({ keepAffinity: !launcher })],
    warnings: [],
    problems: [],
  };
  if (named) return recordingRefusal(exam, () => exam.libraries.push(chooseLibrary({ name: "", families: [] }, named)));
  for (const family of ["MPICH", "Open MPI"] as const) {
    const { library, failures } = findMpiLibrary([family], process.env);
    if (library && !exam.libraries.some(({ path }) => path === library.path)) exam.libraries.push(library);
    exam.warnings.push(...failures.map((failure) => `cannot load ${failure}`));
  }
  return exam;
}

function exchangeFacts(world: MpiWorld, exam: Examination): void {
  if (world.rank !== 0) world.send(0, Buffer.from(JSON.stringify(exam.ranks[0])));
  const expected = world.rank === 0 ? world.size : 1;
  const deadline = Date.now() + ANSWER_SECONDS * 1000;
  while ((exam.ranks.length < expected || world.pendingSends > 0) && Date.now() < deadline) {
    const message = world.receive();
    if (message) exam.ranks.push(JSON.parse(Buffer.from(message.bytes).toString()));
    else sleepSync(POLL_SECONDS);
  }
  const silent = expected - exam.ranks.length;
  if (silent > 0) exam.problems.push(`no message came from ${counted(silent, "rank")} in ${ANSWER_SECONDS}s`);
}

export function examineWorld(launcher: Launcher, named: string | undefined): Examination {
  const exam: Examination = {
    libraries: [],
    ranks: [probeRank({ keepAffinity: false })],
    warnings: [],
    problems: [],
  };
  return recordingRefusal(exam, () => {
    exam.world = joinWorld(launcher, named);
    exam.libraries.push(chooseLibrary(launcher, named));
    exchangeFacts(exam.world, exam);
  });
}

export function conclude(launcher: Launcher | undefined, exam: Examination): Findings {
  const groups = [...Map.groupBy(exam.ranks, (rank) => rank.hostname).values()];
  const hosts = groups.map((ranks) => combineRanks(ranks, {}));
  // A run chooses its own slots, so assume one for each CPU. If ranks are missing, the warnings would be wrong.
  const unused = exam.problems.length > 0 ? [] : unusedGrants(hosts, hosts.map((host) => host.cpus), process.env);
  const warnings = [...new Set(exam.warnings), ...unused];
  const end = allocationEndTime(process.env, (text) => warnings.push(text));
  return {
    launcher: launcher?.name ?? null,
    ranks: exam.world?.size ?? launcher?.size ?? 1,
    mpiLibraries: exam.libraries.map(({ version, path, abi }) => ({ version, path, abi: abi.name })),
    hosts: hosts.map(({ name, cpus, memory, gpuCount }, index) => (
      { name, ranks: groups[index]!.length, cpus, memory, gpus: gpuCount }
    )).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
    network: exam.network,
    job: batchJobId() ?? null,
    timeLeft: end === undefined ? null : Math.max(0, Math.round(end - Date.now() / 1000)),
    warnings,
    problems: exam.problems,
  };
}
