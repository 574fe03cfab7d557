// Which GPUs a rank can use, and what it must call them.
import { accessSync, constants, existsSync } from "node:fs";
import { Refusal } from "../../base/errors.ts";
import { type Environment, listSystemFolder, range, readSystemFile, wholeNumber } from "../system.ts";

export interface GpuFacts {
  vendor: "nvidia" | "amd";
  /** `name` is what this rank calls the device; `identity` is the same for every rank of the host. */
  devices: { name: string; identity: string }[];
  /** The variables that select devices and were set already. */
  variables: string[];
  /** How many Slurm says the job has on this host. */
  granted: number | undefined;
}

export interface HostGpus {
  gpuCount: number;
  /** By rank, then by device of the host: the name that reaches it, if that rank can. */
  gpuNames: (string | undefined)[][];
}

const CUDA = "CUDA_VISIBLE_DEVICES";
const ROCR = "ROCR_VISIBLE_DEVICES";
const VARIABLES = [CUDA, ROCR, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
const DEVICE_NAME = /^(\d+|(GPU|MIG)-[\w/-]+)$/;
const AMD_VENDOR_ID = "0x1002";
const MOST_GPUS = 64;

function splitList(text: string): string[] {
  return text.split(",").map((name) => name.trim()).filter(Boolean);
}

/** As in CUDA, the list ends at the first entry that is no device, such as -1 or Slurm's NoDevFiles. */
function visibleNames(text: string): string[] {
  const names = splitList(text);
  const end = names.findIndex((name) => !DEVICE_NAME.test(name));
  return [...new Set(end < 0 ? names : names.slice(0, end))];
}

/** A cgroup hides a device by refusing access to its file. Opening the file could take seconds. */
function isAllowed(path: string): boolean {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function deviceFiles(root: string): Record<GpuFacts["vendor"], string[]> {
  const allowedIn = (folder: string, pattern: RegExp): string[] =>
    listSystemFolder(folder).filter((name) => pattern.test(name) && isAllowed(`${folder}/${name}`))
      .sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  const isAmd = (name: string): boolean =>
    readSystemFile(`${root}/sys/class/drm/${name}/device/vendor`) === AMD_VENDOR_ID;
  return {
    nvidia: existsSync(`${root}/dev/nvidiactl`) ? allowedIn(`${root}/dev`, /^nvidia\d+$/) : [],
    amd: existsSync(`${root}/dev/kfd`) ? allowedIn(`${root}/dev/dri`, /^renderD\d+$/).filter(isAmd) : [],
  };
}

export function probeGpus(env: Environment, root = ""): GpuFacts {
  const files = deviceFiles(root);
  // Slurm often sets both vendors' variables, so the hardware decides first.
  const isAmd = files.nvidia.length === 0 && (files.amd.length > 0 || (!!env[ROCR] && !env[CUDA]));
  const vendor = isAmd ? "amd" : "nvidia";
  const list = isAmd ? env[ROCR] ?? env.HIP_VISIBLE_DEVICES ?? env[CUDA] : env[CUDA];
  const names = list === undefined ? range(files[vendor].length).map(String) : visibleNames(list);
  const slurmIds = splitList(env.SLURM_STEP_GPUS ?? "");
  // A number counts among the devices that the rank is allowed, so two ranks can mean different ones by it.
  const identityOf = (name: string, index: number): string =>
    files[vendor][Number(name)] ?? (/^\d/.test(name) && slurmIds.length === names.length ? slurmIds[index]! : name);
  return {
    vendor,
    devices: names.map((name, index) => ({ name, identity: identityOf(name, index) })),
    variables: VARIABLES.filter((name) => env[name] !== undefined),
    granted: Math.max(wholeNumber(env.SLURM_GPUS_ON_NODE) ?? 0, slurmIds.length) || undefined,
  };
}

/** `--host-gpus`: a count, or a list of devices. One device by number is written `4,`. */
export function parseHostGpus(text: string): number | string[] {
  const count = wholeNumber(text);
  const names = splitList(text);
  if ((count ?? names.length) > MOST_GPUS) throw new Refusal(`'${text}' is more than ${MOST_GPUS} GPUs on a host`);
  if (count !== undefined) return count;
  if (names.length === 0 || !names.every((name) => DEVICE_NAME.test(name)) || new Set(names).size < names.length) {
    throw new Refusal(`'${text}' is neither a number of GPUs nor a list of different devices, such as 4,6`);
  }
  return names;
}

function detectedGpus(ranks: GpuFacts[]): HostGpus {
  const seen = ranks.flatMap((rank) => rank.devices.map((device) => device.identity));
  // Where Slurm granted enough for all and every rank reports the same devices, each rank means its own.
  const arePrivate = seen.length <= (ranks[0]!.granted ?? 0) && new Set(seen).size === ranks[0]!.devices.length;
  const namesByRank = ranks.map(({ devices }, rank) =>
    new Map(devices.map(({ name, identity }) => [arePrivate ? `${rank}/${identity}` : identity, name]))
  );
  const identities = [...new Set(namesByRank.flatMap((names) => [...names.keys()]))];
  return {
    gpuCount: identities.length,
    gpuNames: namesByRank.map((names) => identities.map((identity) => names.get(identity))),
  };
}

export function combineGpus(ranks: GpuFacts[], override?: string): HostGpus {
  const detected = detectedGpus(ranks);
  if (override === undefined) return detected;
  const wanted = parseHostGpus(override);
  if (typeof wanted === "number" && wanted <= detected.gpuCount) {
    return { gpuCount: wanted, gpuNames: detected.gpuNames.map((names) => names.slice(0, wanted)) };
  }
  const names = typeof wanted === "number" ? range(wanted).map(String) : wanted;
  return { gpuCount: names.length, gpuNames: ranks.map(() => names) };
}

/** The variables that make a task see just these devices. */
export function gpuEnvironment({ gpus }: { gpus: GpuFacts }, names: string[]): Record<string, string> {
  const list = names.join(",");
  if (gpus.vendor === "nvidia") return Object.fromEntries([CUDA, ...gpus.variables].map((name) => [name, list]));
  // ROCm applies the other variables to what is left after its own.
  const renumbered = range(names.length).join(",");
  return { ...Object.fromEntries(gpus.variables.map((name) => [name, renumbered])), [ROCR]: list };
}
