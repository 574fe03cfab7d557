// The limits of this process's control groups, version 1 or 2. `root` is for tests.
import { readSystemFile, tightest, wholeNumber } from "../system.ts";

/** The folders of the process's group and of its ancestors, innermost first. */
export function cgroupFolders(controller: "cpu" | "memory", root = ""): string[] {
  const lines = readSystemFile(`${root}/proc/self/cgroup`)?.split("\n").map((line) => line.split(":")) ?? [];
  const version1 = lines.find(([, controllers]) => controllers?.split(",").includes(controller));
  const line = version1 ?? lines.find(([, controllers]) => controllers === "");
  if (!line) return [];
  // A container sees its own group at the top, so the walk finds it even where the inner folders are hidden.
  const folders = [`${root}/sys/fs/cgroup${version1 ? `/${controller}` : ""}`];
  for (const name of line.slice(2).join(":").split("/").filter(Boolean)) folders.unshift(`${folders[0]}/${name}`);
  return folders;
}

/** The CPU quota, rounded up to whole CPUs. */
export function cgroupCpus(root = ""): number | undefined {
  return tightest(
    ...cgroupFolders("cpu", root).map((folder) => {
      const [quota, period] = readSystemFile(`${folder}/cpu.max`)?.split(" ") ??
        [readSystemFile(`${folder}/cpu.cfs_quota_us`), readSystemFile(`${folder}/cpu.cfs_period_us`)];
      return Math.ceil(Number(quota) / Number(period));
    }),
  );
}

/** In megabytes. Version 1 writes "no limit" as a huge number. */
export function cgroupMemory(root = ""): number | undefined {
  return tightest(
    ...cgroupFolders("memory", root).map((folder) => {
      const bytes = readSystemFile(`${folder}/memory.max`) ?? readSystemFile(`${folder}/memory.limit_in_bytes`);
      return Math.floor((wholeNumber(bytes) ?? 0) / 2 ** 20);
    }),
  );
}
