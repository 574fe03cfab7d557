// `drover doctor`. Among several ranks, rank 0 prints the report.
import process from "node:process";
import { sleepSync } from "../../base/clock.ts";
import { ExitCode } from "../../base/errors.ts";
import { printJson, printLine, printMessage } from "../../base/print.ts";
import { formatTable } from "../../base/table.ts";
import { counted, formatDuration, formatSize } from "../../base/units.ts";
import { probeRank } from "../../system/host/capacity.ts";
import { detectLauncher, type Launcher } from "../../system/mpi/launcher.ts";
import { conclude, type Examination, examineAlone, examineWorld, type Findings } from "./examine.ts";

/** A launcher kills every rank when one fails, so the others leave rank 0 this long to report. */
const REPORT_SECONDS = 3;

function describe(findings: Findings): string {
  const { launcher, ranks, mpiLibraries, hosts, network, job, timeLeft, warnings, problems } = findings;
  const libraries = mpiLibraries.map(({ version, path, abi }) => `${version} (${path}, ${abi} ABI)`);
  if (libraries.length === 0 && !network) {
    libraries.push(problems.length > 0 ? "none in use" : "none found; one host needs none");
  }
  const overview = formatTable([
    ["Launcher", launcher ? `${launcher}, ${counted(ranks, "rank")}` : "none; tasks run on this host"],
    ...libraries.map((library, index) => [index === 0 ? "MPI library" : "", library]),
    ...network ? [["Network", network]] : [],
    ["Batch job", job ?? "none"],
    ["Time left", timeLeft === null ? "no limit known" : formatDuration(timeLeft)],
  ]);
  const capacities = formatTable([
    ["Host", "Ranks", "CPUs", "Memory", "GPUs"],
    ...hosts.map((host) => [host.name, `${host.ranks}`, `${host.cpus}`, formatSize(host.memory), `${host.gpus}`]),
  ]);
  const notes = [...warnings.map((text) => `Warning: ${text}`), ...problems.map((text) => `Problem: ${text}`)];
  return [overview, capacities, notes.join("\n") || "No problems found."].join("\n\n");
}

interface DoctorOptions {
  readonly json?: boolean;
  readonly mpiLib?: string;
  readonly elastic?: boolean;
  readonly interface?: string;
}

async function examine(launcher: Launcher | undefined, options: DoctorOptions): Promise<Examination> {
  if (options.elastic) {
    const { examineNetwork } = await import("./reach.ts");
    return examineNetwork(launcher, probeRank({ keepAffinity: !launcher }), options.interface);
  }
  const named = options.mpiLib || process.env.DROVER_MPI_LIB;
  return launcher && launcher.size !== 1 ? examineWorld(launcher, named) : examineAlone(launcher, named);
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const launcher = detectLauncher();
  const exam = await examine(launcher, options);
  const hasProblems = exam.problems.length > 0;

  if ((exam.world?.rank ?? launcher?.rank ?? 0) === 0) {
    const findings = conclude(launcher, exam);
    if (options.json) printJson(findings);
    else printLine(describe(findings));
  } else if (hasProblems) {
    // This host may be the only one with the problem, and then rank 0 never hears of it.
    sleepSync(REPORT_SECONDS);
    printMessage(`rank ${launcher!.rank} on ${exam.ranks[0]!.hostname}: ${exam.problems[0]!.split("\n")[0]}`);
  }
  if (hasProblems) process.exitCode = ExitCode.failed;
  else exam.world?.finalize();
}
