// Which GPUs a rank can use, and what it must call them.
import { accessSync, constants, existsSync } from "node:fs";
import { Refusal } from "../../base/errors.ts";
import { type Environment, listSystemFolder, range, readSystemFile, wholeNumber } from "../system.ts";

export interface GpuFacts {
  vendor: "nvidia" | "amd" | "intel";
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
const LEVEL_ZERO = "ZE_AFFINITY_MASK";
const OWN_VARIABLE = { nvidia: CUDA, amd: ROCR, intel: LEVEL_ZERO };
const VARIABLES = [CUDA, ROCR, LEVEL_ZERO, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
/** A number, an Intel tile such as 0.1, or a UUID. */
const DEVICE_NAME = /^(\d+(\.\d+){0,2}|(GPU|MIG)-[\w/-]+)$/;
const AMD_VENDOR_ID = "0x1002";
const INTEL_VENDOR_ID = "0x8086";
/** Where the graphics built into an Intel CPU sit. They are not counted as a GPU. */
const BUILT_IN_INTEL_SLOT = "PCI_SLOT_NAME=0000:00:02.0";
/** Level Zero reads an empty mask as every device, and passes over one that does not exist. */
const NO_INTEL_DEVICE = "9999";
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

/** The xe driver lists a card's tiles as `tileN`, and i915 as `gt/gtN`. */
function intelTileCount(device: string): number {
  const card = listSystemFolder(`${device}/drm`).find((name) => name.startsWith("card"));
  const count = (folder: string, pattern: RegExp): number =>
    listSystemFolder(folder).filter((name) => pattern.test(name)).length;
  return count(device, /^tile\d+$/) || count(`${device}/drm/${card}/gt`, /^gt\d+$/) || 1;
}

/** For each vendor, an identity for each device that this rank may open, in the order of their numbers. */
function allowedDevices(env: Environment, root: string): Record<GpuFacts["vendor"], string[]> {
  const allowedIn = (folder: string, pattern: RegExp): string[] =>
    listSystemFolder(folder).filter((name) => pattern.test(name) && isAllowed(`${folder}/${name}`))
      .sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  const sysfs = (name: string): string => `${root}/sys/class/drm/${name}/device`;
  const cards = allowedIn(`${root}/dev/dri`, /^renderD\d+$/);
  const madeBy = (id: string): string[] => cards.filter((name) => readSystemFile(`${sysfs(name)}/vendor`) === id);
  const intel = madeBy(INTEL_VENDOR_ID)
    .filter((name) => !readSystemFile(`${sysfs(name)}/uevent`)?.includes(BUILT_IN_INTEL_SLOT));
  return {
    nvidia: existsSync(`${root}/dev/nvidiactl`) ? allowedIn(`${root}/dev`, /^nvidia\d+$/) : [],
    amd: existsSync(`${root}/dev/kfd`) ? madeBy(AMD_VENDOR_ID) : [],
    // Level Zero numbers each tile as a device of its own, unless it is told to number whole cards.
    intel: env.ZE_FLAT_DEVICE_HIERARCHY === "COMPOSITE"
      ? intel
      : intel.flatMap((name) => range(intelTileCount(sysfs(name))).map((tile) => `${name}.${tile}`)),
  };
}

export function probeGpus(env: Environment, root = ""): GpuFacts {
  const files = allowedDevices(env, root);
  const vendors = ["nvidia", "amd", "intel"] as const;
  // Slurm often sets every vendor's variable, so the hardware decides first.
  const vendor = vendors.find((each) => files[each].length > 0) ??
    vendors.find((each) => env[OWN_VARIABLE[each]]) ?? "nvidia";
  const list = {
    nvidia: env[CUDA],
    amd: env[ROCR] ?? env.HIP_VISIBLE_DEVICES ?? env[CUDA],
    intel: env[LEVEL_ZERO] === NO_INTEL_DEVICE ? "" : env[LEVEL_ZERO] || undefined,
  }[vendor];
  const names = list === undefined ? range(files[vendor].length).map(String) : visibleNames(list);
  const slurmIds = splitList(env.SLURM_STEP_GPUS ?? "");
  // A number counts among the devices that the rank is allowed, so two ranks can mean different ones by it.
  const identityOf = (name: string, index: number): string =>
    files[vendor][wholeNumber(name) ?? -1] ??
      (/^\d+$/.test(name) && slurmIds.length === names.length ? slurmIds[index]! : name);
  return {
    vendor,
    devices: names.map((name, index) => ({ name, identity: identityOf(name, index) })),
    variables: VARIABLES.filter((name) => env[name] !== undefined),
    granted: Math.max(wholeNumber(env.SLURM_GPUS_ON_NODE) ?? 0, slurmIds.length) || undefined,
  };
}

/** `--host-gpus`: a count, or a list of devices. One device is written `4,`, and one tile `0.1,`. */
export function parseHostGpus(text: string): number | string[] {
  const count = wholeNumber(text);
  const names = splitList(text);
  if ((count ?? names.length) > MOST_GPUS) throw new Refusal(`'${text}' is more than ${MOST_GPUS} GPUs on a host`);
  if (count !== undefined) return count;
  const isList = names.length > 0 && !/^[\d.]+$/.test(text) && names.every((name) => DEVICE_NAME.test(name));
  if (!isList || new Set(names).size < names.length) {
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

/** `granted` is the batch system's limit. It counts cards, so it does not apply to Intel's tiles. */
export function combineGpus(ranks: GpuFacts[], override?: string, granted = Infinity): HostGpus {
  const detected = detectedGpus(ranks);
  const limit = ranks[0]!.vendor === "intel" ? Infinity : granted;
  const wanted = override === undefined ? Math.min(detected.gpuCount, limit) : parseHostGpus(override);
  if (typeof wanted === "number" && wanted <= detected.gpuCount) {
    return { gpuCount: wanted, gpuNames: detected.gpuNames.map((names) => names.slice(0, wanted)) };
  }
  const names = typeof wanted === "number" ? range(wanted).map(String) : wanted;
  return { gpuCount: names.length, gpuNames: ranks.map(() => names) };
}

export function isGpuVariable(name: string): boolean {
  return VARIABLES.includes(name) || name.endsWith("_VISIBLE_DEVICES");
}

/** The variables that make a task see just these devices, or none if there are no names. */
export function gpuEnvironment({ gpus }: { gpus: GpuFacts }, names: string[]): Record<string, string> {
  const vendor = names.some((name) => name.includes(".")) ? "intel" : gpus.vendor;
  const list = names.join(",");
  // ROCm applies the other variables to what is left after its own.
  const others = vendor === "amd" ? range(names.length).join(",") : list;
  const variables = {
    ...Object.fromEntries(gpus.variables.map((name) => [name, others])),
    [OWN_VARIABLE[vendor]]: list,
  };
  return variables[LEVEL_ZERO] === "" ? { ...variables, [LEVEL_ZERO]: NO_INTEL_DEVICE } : variables;
}
