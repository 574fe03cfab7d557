// Which resources there are: those of a file, or else what this machine has.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { Refusal, trying } from "../base/errors.ts";
import { printWarning } from "../base/print.ts";
import type { ManagerSettings } from "../system/batch/manager.ts";
import { droverHome } from "./home.ts";
import { isRemote, type Resource } from "./resource.ts";

// Asking for a version reaches no server, yet fails where the tools are installed without a cluster.
const DETECT = `
if sbatch --version >/dev/null; then echo slurm
elif command -v pbsnodes >/dev/null && qstat --version >/dev/null; then echo pbs
fi`;

const CLUSTER_VARIABLES = ["SLURM_CONF", "SLURM_CLUSTERS", "PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"];

function onThisMachine(name: string, active: boolean, manager: ManagerSettings): Resource {
  return { name, active, session: { type: "unix", remTmpDir: join(droverHome(), "work") }, manager };
}

async function readResources(path: string): Promise<Resource[]> {
  const { parseResources } = await import("./resources-file.ts");
  const bytes = trying(`read ${path}`, () => readFileSync(path), Refusal);
  const { resources, warnings } = parseResources(new TextDecoder().decode(bytes), path);
  warnings.forEach((warning) => printWarning(warning));
  if (resources.length === 0) printWarning(`${path} defines no usable resource, which leaves this machine alone`);
  return resources;
}

function detectSchedulers(): Resource[] {
  const found = spawnSync("/bin/sh", ["-c", DETECT], { encoding: "utf8", timeout: 20_000 }).stdout?.trim();
  return found === "slurm" || found === "pbs" ? [onThisMachine(found, true, { type: found })] : [];
}

/** Jobs are asked about and cancelled together, which those of two clusters must never be. */
function withCluster(resource: Resource): Resource {
  const chosen = CLUSTER_VARIABLES.filter((name) => process.env[name]).map((name) => `${name}=${process.env[name]}`);
  if (chosen.length === 0 || isRemote(resource) || resource.manager.type === "bsh") return resource;
  return { ...resource, cluster: chosen.join(" ") };
}

/**
 * The site `local` is always among them. Beside a file's resources it is used only when named.
 * Only looking for schedulers starts a process.
 */
export async function loadResources(file?: string, { seeksSchedulers = true } = {}): Promise<Resource[]> {
  const path = file ?? join(droverHome(), "resources.xml");
  const listed = file !== undefined || existsSync(path) ? await readResources(path) : undefined;
  const mpiEnabled = (process.env.PATH ?? "").split(":").some((folder) => existsSync(join(folder, "mpiexec")));
  const local = onThisMachine("local", !listed?.length, { type: "bsh", mpiEnabled });
  return [...listed ?? (seeksSchedulers ? detectSchedulers() : []), local].map(withCluster);
}

export function findResource(resources: readonly Resource[], name: string): Resource {
  const resource = resources.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
  if (resource) return resource;
  throw new Refusal(`there is no site '${name}'; the sites are ${resources.map((known) => known.name).join(", ")}`);
}
