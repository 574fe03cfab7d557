// Runs a task that is an MPI program: through a launcher, on the hosts and CPUs that were set aside for it.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import process from "node:process";
import { getAffinity } from "../../../ffi/affinity.ts";
import { causeOf, DroverError, trying } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { statusOfExit } from "../../base/status.ts";
import { isGpuVariable } from "../../system/host/gpus.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import { linkedFamily, TaskLaunchers } from "../../system/mpi/task-launchers.ts";
import { temporaryFolder } from "../../system/temporary-folder.ts";
import type { Assignment, Extras } from "../../engine/protocol/messages.ts";
import type { Completion, Execution, Runner } from "../../engine/worker/runner.ts";
import type { RunnerContext } from "./context.ts";
import { findProgram, isExecutableFile } from "./lookup.ts";

/** These describe drover's own launch, and a nested srun would take them as its options. */
const STEP_SHAPE = [
  ...["NTASKS", "NPROCS", "NNODES", "JOB_NUM_NODES", "NTASKS_PER_NODE", "NTASKS_PER_CORE", "NTASKS_PER_SOCKET"],
  ...["CPUS_PER_TASK", "TRES_PER_TASK", "GPUS_PER_TASK", "DISTRIBUTION", "MEM_PER_CPU", "MEM_PER_NODE", "LABELIO"],
].map((name) => `SLURM_${name}`).join(" ");
/** mpiexec starts its daemons through srun, and Open MPI's counts the job's slots by the tasks per node. */
const SLURM_PRELUDE = `unset ${STEP_SHAPE}; export SLURM_OVERLAP=1 SLURM_TASKS_PER_NODE="$SLURM_JOB_CPUS_PER_NODE"; `;
const RANK_NUMBER =
  "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${PALS_RANKID:-${SLURM_STEP_ID:+$SLURM_PROCID}}}}}";

/** A host's name for each rank. Neighbouring ranks share a host, and the hosts fill evenly. */
export function hostsOfRanks(hosts: NonNullable<Extras["hosts"]>, ranks: number, cpusEach: number): string[] {
  const room = hosts.map(({ cpus }) => cpusEach === 0 ? ranks : Math.floor(cpus / cpusEach));
  const counts = hosts.map(() => 0);
  if (room.reduce((sum, each) => sum + each) < ranks) {
    const sizes = hosts.map(({ cpus }) => cpus).join(", ");
    throw new DroverError(`${ranks} ranks of ${cpusEach} CPUs each cannot be divided among hosts of ${sizes} CPUs`);
  }
  for (let left = ranks, at = 0; left > 0; at = (at + 1) % hosts.length) {
    if (counts[at] === room[at]) continue;
    counts[at]!++;
    left--;
  }
  return hosts.flatMap(({ name }, at) => new Array<string>(counts[at]!).fill(name));
}

/** Shell text that binds a rank to its share of `cpuIds`. Every launcher has its own way, and they number CPUs apart. */
function bindingScript(cpuIds: readonly number[] | undefined, ranks: number): string {
  const allowed = new Set(getAffinity());
  // After --host-cpus the numbers may be made up.
  if (!cpuIds?.length || !cpuIds.every((cpu) => allowed.has(cpu))) return "";
  const share = cpuIds.length / ranks;
  const cases = Array.from(
    { length: ranks },
    (_, rank) => `${rank}) c=${cpuIds.slice(rank * share, (rank + 1) * share)};;`,
  );
  return `case ${RANK_NUMBER} in ${cases.join(" ")} *) c=${cpuIds};; esac; taskset -pc $c $$ >/dev/null; `;
}

export class MpiTaskRunner implements Runner {
  private readonly launchers: TaskLaunchers;

  constructor(private readonly context: RunnerContext) {
    this.launchers = new TaskLaunchers(detectLauncher(), context.environment.inherited, (name, folder) => {
      return folder && isExecutableFile(join(folder, name)) ? resolve(folder, name) : undefined;
    });
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    let folder: string | undefined;
    const finish = (completion: Completion): void => {
      if (folder) rmSync(folder, { recursive: true, force: true });
      complete(completion);
    };
    let argv: string[];
    try {
      folder = trying("write a node file", () => mkdtempSync(join(temporaryFolder(), "drover-nodes-")));
      argv = this.launchCommand(assignment, join(folder, "nodes"));
    } catch (error) {
      finish({ status: statusOfExit(1), reason: causeOf(error) });
      return { signal: () => {} };
    }
    return this.context.processes.start({ ...assignment, argv }, finish);
  }

  /** Writes `nodefile`. The command ends in the program and its arguments. */
  launchCommand(assignment: Assignment, nodefile: string): string[] {
    const { environment, welcome } = this.context;
    const { ranks = 1, hosts = [], cpuIds, cwd } = assignment.extras!;
    const isInSlurm = process.env.SLURM_JOB_ID !== undefined;
    const cpus = assignment.cpus / ranks;
    // Slurm knows its nodes by their short names.
    const names = hostsOfRanks(hosts, ranks, cpus).map((name) => isInSlurm ? name.split(".")[0]! : name);
    trying("write a node file", () => writeFileSync(nodefile, `${names.join("\n")}\n`));

    const variables = environment.variablesOf(assignment);
    const program = findProgram(assignment.argv[0]!, variables.PATH ?? environment.inherited.PATH, cwd);
    if (!program) throw new DroverError(`cannot run ${assignment.argv[0]}: not on PATH or in the working folder`);
    const isOneHost = hosts.length === 1;
    const line = welcome.settings.taskLauncher ?? this.launchers.lineFor({
      family: linkedFamily(resolve(cwd ?? ".", program)),
      isOneHost,
      variables: [
        ...Object.keys(variables),
        ...["PATH", "LD_LIBRARY_PATH"].filter((name) => name in environment.inherited),
      ],
    });
    const used = [...new Set(names)];
    const values: Record<string, unknown> = { ranks, cpus, nodefile, hosts: used, nodes: used.length };
    const filled = line.replace(/\{(ranks|cpus|nodefile|hosts|nodes)\}/g, (_, name) => shellQuote(`${values[name]}`));

    // srun shows a step all of the job's GPUs.
    const gpus = Object.entries(variables).filter(([name]) => isGpuVariable(name))
      .map((pair) => `export ${shellQuote(pair.join("="))}; `).join("");
    // Open MPI's launcher keeps files of its own in TMPDIR, and gives up if it cannot.
    const temporary = (variables.TMPDIR ?? environment.inherited.TMPDIR)
      ? `[ -w "$TMPDIR" ] || TMPDIR=${shellQuote(temporaryFolder())}; `
      : "";
    const wrapper = isOneHost ? ["/bin/sh", "-c", `${gpus}${bindingScript(cpuIds, ranks)}exec "$@"`, "sh"] : [];
    return [
      "/bin/sh",
      "-c",
      `${temporary}${isInSlurm ? SLURM_PRELUDE : ""}${filled} "$@"`,
      "sh",
      ...wrapper,
      program,
      ...assignment.argv.slice(1),
    ];
  }
}
