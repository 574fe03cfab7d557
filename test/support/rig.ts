// A real Slurm with the nodes n1 and n2, and a real sshd as the host `rig`, in namespaces of their own.
// Process ids and files are the same inside and out; the network is private, so rigs can run side by side.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { availableParallelism, hostname, tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { afterAll } from "bun:test";
import { start } from "./drover.ts";
import { NAMESPACES } from "./needs.ts";

/** For `needs(...SLURM)` and `needs(...SSH)`. */
export const SLURM = [NAMESPACES, "ip", "munged", "slurmctld", "slurmd", "srun"];
export const SSH = [NAMESPACES, "ip", "sshd", "ssh"];

function slurmConfig(dir, { affinity, cpus = affinity ? availableParallelism() : 4, slurmSettings = [] }) {
  return [
    "ClusterName=test",
    `SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)`,
    "SlurmUser=root",
    `AuthInfo=socket=${dir}/munge.sock`,
    `StateSaveLocation=${dir}/state`,
    `SlurmdSpoolDir=${dir}/spool-%n`,
    `TmpFS=${dir}/tmp-%n`,
    `SlurmctldPidFile=${dir}/slurmctld.pid`,
    `SlurmdPidFile=${dir}/slurmd-%n.pid`,
    `SlurmctldLogFile=${dir}/slurmctld.log`,
    `SlurmdLogFile=${dir}/slurmd-%n.log`,
    "ProctrackType=proctrack/linuxproc",
    `TaskPlugin=task/${affinity ? "affinity" : "none"}`,
    "SelectType=select/cons_tres",
    "SelectTypeParameters=CR_CPU",
    "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0",
    "SlurmdParameters=config_overrides",
    "MessageTimeout=60",
    "JobCompType=jobcomp/filetxt",
    `JobCompLoc=${dir}/jobcomp.txt`,
    ...slurmSettings,
    `NodeName=n1 NodeAddr=127.0.0.1 Port=16821 CPUs=${cpus} RealMemory=4000`,
    `NodeName=n2 NodeAddr=127.0.0.1 Port=16822 CPUs=${cpus} RealMemory=4000`,
    "PartitionName=debug Nodes=ALL Default=YES State=UP",
  ];
}

function sshConfigs(dir, env) {
  return {
    sshd_config: [
      "ListenAddress 127.0.0.1:22022",
      `HostKey ${dir}/host_key`,
      `PidFile ${dir}/sshd.pid`,
      `AuthorizedKeysFile ${dir}/id.pub`,
      "AuthenticationMethods publickey",
      "PermitRootLogin prohibit-password",
      "StrictModes no",
      "UsePAM no",
      "MaxStartups 100",
      "Subsystem sftp internal-sftp",
      // The remote home is the rig's, so that nothing is read from or left in the real one.
      `SetEnv ${Object.entries({ ...env, HOME: `${dir}/home` }).map((pair) => pair.join("=")).join(" ")}`,
    ],
    ssh_config: [
      "Host rig",
      "HostName 127.0.0.1",
      "Port 22022",
      `IdentityFile ${dir}/id`,
      "IdentitiesOnly yes",
      `UserKnownHostsFile ${dir}/known_hosts`,
      "KexAlgorithms curve25519-sha256",
      "BatchMode yes",
    ],
  };
}

/**
 * Options: `slurm` and `ssh` choose the services; `affinity` makes Slurm bind tasks, on nodes as large as this machine;
 * `cpus` is a node's size (4); `slurmSettings` are further lines for slurm.conf.
 */
export async function startRig(options = { slurm: true }) {
  const dir = mkdtempSync(join(tmpdir(), "rig-"));
  const env = {
    SLURM_CONF: `${dir}/slurm.conf`,
    OMPI_ALLOW_RUN_AS_ROOT: "1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
    // Open MPI skips loopback unless told, and names its folders after job ids, which every rig counts from 1.
    OMPI_MCA_oob_tcp_if_include: "lo",
    OMPI_MCA_btl_tcp_if_include: "lo",
    OMPI_MCA_btl: "self,tcp",
    OMPI_MCA_orte_tmpdir_base: `${dir}/ompi`,
  };
  const files = {
    ...options.slurm && { "slurm.conf": slurmConfig(dir, options) },
    ...options.ssh && sshConfigs(dir, env),
  };
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(dir, name), `${lines.join("\n")}\n`);
  for (const folder of ["home", "ompi"]) mkdirSync(join(dir, folder));

  const holder = spawn("unshare", ["-nmi", "bash", join(import.meta.dirname, "rig.sh"), dir], {
    env: { ...process.env, ...env },
    detached: true,
  });
  let complaints = "";
  holder.stderr.on("data", (data) => complaints += data);
  const ended = once(holder, "exit");
  const isReady = await Promise.race([once(holder.stdout, "data").then(() => true), ended.then(() => false)]);
  if (!isReady) throw new Error(`the rig did not start: ${complaints}`);

  // Entering a mount namespace loses the working folder, so `env` goes back to it.
  const prefix = (cwd = process.cwd()) => ["nsenter", "-t", String(holder.pid), "-n", "-m", "-i", "env", "-C", cwd];
  return {
    dir,
    env,
    prefix,
    home: join(dir, "home"),
    sshConfig: join(dir, "ssh_config"),
    /** Like `start`; the child is the program itself, so signals reach it. */
    run: (argv, { cwd = dir, ...rest } = {}) =>
      start([...prefix(cwd), ...argv], { ...rest, env: { ...env, ...rest.env } }),
    async stop() {
      holder.stdin.end();
      await ended;
    },
  };
}

/** One rig for a test file, started on first use. At the top: `const rig = sharedRig(...)`; in a test: `await rig()`. */
export function sharedRig(options) {
  let starting;
  afterAll(async () => await (await starting)?.stop());
  return () => starting ??= startRig(options);
}
