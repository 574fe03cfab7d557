import { readlinkSync } from "node:fs";
import process from "node:process";
import { readSystemFile } from "../system.ts";

const DAEMON = /\/(hydra_pmi_proxy|orted|orterun|prted|prterun|prte|mpispawn)$/;

/** Wrapper scripts may stand between the daemon and drover. */
const GENERATIONS = 6;

/** The process of mpiexec's that started this rank, if there is one. */
export function findLauncherDaemon(): { pid: number; executable: string } | undefined {
  for (let pid = process.ppid, generation = 0; pid > 1 && generation < GENERATIONS; generation++) {
    try {
      const executable = readlinkSync(`/proc/${pid}/exe`);
      if (DAEMON.test(executable)) return { pid, executable };
    } catch {
      return undefined;
    }
    pid = Number(readSystemFile(`/proc/${pid}/status`)?.match(/^PPid:\s*(\d+)/m)?.[1]);
  }
  return undefined;
}
