// Batch jobs in the rig, with drover on their PATH.
import { dirname } from "node:path";
import process from "node:process";
import { DROVER, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { SLURM } from "../../support/rig.ts";

export const slurmTest = needs(...SLURM, "mpiexec.mpich", "mpiexec.openmpi");

/** Submits a job from the folder and waits for its end. */
export async function runJob(rig, folder, args) {
  const options = { cwd: folder.dir, env: { PATH: `${dirname(DROVER)}:${process.env.PATH}` } };
  const submitted = await rig.run(["sbatch", "--parsable", "-o", "job.out", "-e", "job.err", ...args], options);
  if (submitted.code !== 0) throw new Error(submitted.stderr);
  const code = await until(async () => {
    const { stdout } = await rig.run(["scontrol", "show", "job", submitted.stdout.trim()]);
    return /JobState=(?:COMPLETED|FAILED)[^]*? ExitCode=(\d+)/.exec(stdout)?.[1];
  }, 100);
  return { code: Number(code), lines: folder.lines("job.out").sort(), stderr: folder.read("job.err") };
}
