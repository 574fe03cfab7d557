// When the batch system will end this job.
import process from "node:process";
import { type Environment, tightest, wholeNumber } from "../system.ts";

const QUERY_TIMEOUT_MS = 10_000;

export function batchJobId(env: Environment = process.env): string | undefined {
  return env.SLURM_JOB_ID || env.PBS_JOBID || undefined;
}

function ask(program: string, args: string[], env: Environment): string {
  // Loaded here, so that a run outside a job does not pay for it.
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { stdout } = spawnSync(program, args, {
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
    timeout: QUERY_TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  return stdout ?? "";
}

/** Batch systems print `[[[D-]H:]M:]S`, or a word such as UNLIMITED. */
function clockSeconds(text = ""): number | undefined {
  const match = /^(?:(\d+)-)?(\d+(?::\d+){0,2})$/.exec(text);
  if (!match) return undefined;
  return Number(match[1] ?? 0) * 86400 + match[2]!.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
}

function slurmEndTime(job: string, now: number, env: Environment): number | undefined {
  // The id of an array's last job lists the whole array.
  const rows = ask("squeue", ["-h", "-j", job, "-o", "%A %L"], env).split("\n").map((row) => row.trim().split(" "));
  const left = clockSeconds(rows.find(([id]) => id === job)?.[1]);
  return left === undefined ? undefined : now + left;
}

function pbsEndTime(job: string, now: number, env: Environment): number | undefined {
  const report = ask("qstat", ["-f", job], env);
  const fields = new Map([...report.matchAll(/^\s*(\S+) = (.*\S)/gm)].map(([, name, value]) => [name, value]));
  const limit = clockSeconds(fields.get("Resource_List.walltime") ?? env.PBS_WALLTIME);
  if (limit === undefined) return undefined;
  // The time used is minutes behind at worst, so the start is the better guide. Torque calls it start_time.
  const start = Date.parse(fields.get("stime") ?? fields.get("start_time") ?? "") / 1000;
  const used = clockSeconds(fields.get("resources_used.walltime")) ?? 0;
  return tightest(start + limit, now - used + limit);
}

/** Seconds since the epoch. Outside a job, without a limit, or when the batch system does not answer: undefined. */
export function allocationEndTime(env: Environment = process.env): number | undefined {
  const now = Math.floor(Date.now() / 1000);
  const told = wholeNumber(env.SLURM_JOB_END_TIME);
  if (told) return told;
  if (env.SLURM_JOB_ID) return slurmEndTime(env.SLURM_JOB_ID, now, env);
  return env.PBS_JOBID ? pbsEndTime(env.PBS_JOBID, now, env) : undefined;
}
