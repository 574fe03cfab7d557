// Which resources there are: those of a file, or else what this machine has.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { Refusal } from "../base/errors.ts";
import { printWarning } from "../base/print.ts";
import { readUserFile, sizeLimit } from "../base/read-file.ts";
import { BATCH_SYSTEMS } from "../system/batch/systems.ts";
import type { ManagerSettings } from "../system/batch/manager.ts";
import { droverHome } from "./home.ts";
import { isRemote, type Resource } from "./resource.ts";

const FILE_LIMIT = sizeLimit(4, "a resources file");
const CLUSTER_VARIABLES = BATCH_SYSTEMS.flatMap(({ clusterVariables }) => clusterVariables);

function onThisMachine(name: string, active: boolean, manager: ManagerSettings): Resource {
  return { name, active, session: { type: "unix", remTmpDir: join(droverHome(), "work") }, manager };
}

async function readResources(path: string): Promise<Resource[]> {
  const { parseResources } = await import("./resources-file.ts");
  const bytes = readUserFile(path, FILE_LIMIT);
  const { resources, warnings } = parseResources(new TextDecoder().decode(bytes), path);
  warnings.forEach((warning) => printWarning(warning));
  if (resources.length === 0) printWarning(`${path} defines no usable resource, which leaves this machine alone`);
  return resources;
}

function detectSchedulers(): Resource[] {
  const tests = BATCH_SYSTEMS.map(({ name, isInstalled }) => `{ ${isInstalled}; } >/dev/null && echo ${name} && exit`);
  const found = spawnSync("/bin/sh", ["-c", tests.join("\n")], { encoding: "utf8", timeout: 20_000 }).stdout?.trim();
  return found ? [onThisMachine(found, true, { type: found })] : [];
}

/**
 * Notes which cluster the environment selects. A site's jobs are polled and cancelled in one call, so two clusters must
 * count as two sites.
 */
function withCluster(resource: Resource): Resource {
  const chosen = CLUSTER_VARIABLES.filter((name) => process.env[name]).map((name) => `${name}=${process.env[name]}`);
  if (chosen.length === 0 || isRemote(resource) || resource.manager.type === "bsh") return resource;
  return { ...resource, cluster: chosen.join(" ") };
}

/**
 * The site `local` is always among them. Beside any other it is used only when named, since this machine is then likely
 * to be a login node. Looking for a scheduler starts a process, which `seeksSchedulers: false` saves.
 */
export async function loadResources(file?: string, { seeksSchedulers = true } = {}): Promise<Resource[]> {
  const path = file ?? join(droverHome(), "resources.xml");
  const listed = file !== undefined || existsSync(path) ? await readResources(path) : undefined;
  const mpiEnabled = (process.env.PATH ?? "").split(":").some((folder) => existsSync(join(folder, "mpiexec")));
  const others = listed ?? (seeksSchedulers ? detectSchedulers() : []);
  return [...others, onThisMachine("local", others.length === 0, { type: "bsh", mpiEnabled })].map(withCluster);
}

export function findResource(resources: readonly Resource[], name: string): Resource {
  const resource = resources.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
  if (resource) return resource;
  throw new Refusal(`there is no site '${name}'; the sites are ${resources.map((known) => known.name).join(", ")}`);
}
