import { type Command, Option } from "commander";

export function addDoctorCommands(program: Command): void {
  program.command("doctor")
    .description("show the launcher, MPI library, CPUs, memory, GPUs and time limit, and what is wrong")
    .option("--json", "print the findings as JSON")
    .option("--mpi-lib <file>", "the MPI library to load (default: DROVER_MPI_LIB, or the one that suits the launcher)")
    .option("--elastic", "check TCP between the hosts and this shared folder, as an elastic run needs them, and no MPI")
    .addOption(new Option("--interface <name>", "the network to check (default: any)").implies({ elastic: true }))
    .addHelpText(
      "after",
      `
Start it with your job's own launcher line to check that the ranks reach each other.

Examples:
  srun --mpi=pmix --ntasks-per-node=1 drover doctor
  srun --ntasks-per-node=1 drover doctor --elastic`,
    )
    .action(async (options) => (await import("./doctor/doctor.ts")).doctor(options));
}
