// The Debian packages that tests and benchmarks use, and their installation.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import { globSync } from "tinyglobby";

/** For each package, a program on PATH or a pattern of absolute paths that shows it is there. */
export type Packages = Record<string, string>;

export const TEST_PACKAGES: Packages = {
  "mpich": "mpiexec.mpich",
  "libmpich-dev": "/usr/lib/*/libmpich.so",
  "openmpi-bin": "mpiexec.openmpi",
  "libopenmpi-dev": "/usr/lib/*/openmpi/include/mpi.h",
  "gcc": "gcc",
  "libc6-dev": "/usr/include/stdio.h",
  "slurm-wlm": "slurmctld",
  "slurm-wlm-plugins": "/usr/lib/*/slurm-wlm/mpi_pmix*.so",
  "slurm-wlm-torque": "qsub",
  "munge": "munged",
  "openssh-server": "sshd",
  "openssh-client": "ssh",
  "iproute2": "ip",
  "procps": "ps",
  "ninja-build": "ninja",
  "strace": "strace",
  "e2fsprogs": "mkfs.ext4",
  "graphviz": "dot",
  "chromium": "chromium",
  "man-db": "man",
  "zsh": "zsh",
  "environment-modules": "modulecmd",
  "python3-scipy": "/usr/lib/python3/dist-packages/scipy/__init__.py",
  "python3-dask": "/usr/lib/python3/dist-packages/dask/__init__.py",
  "python3-cloudpickle": "/usr/lib/python3/dist-packages/cloudpickle/__init__.py",
  "python3-pip": "/usr/lib/python3/dist-packages/pip/__init__.py",
  "black": "/usr/bin/black",
  "flake8": "/usr/bin/flake8",
  "mypy": "/usr/bin/mypy",
  "qemu-user": "qemu-aarch64",
  "libc6-arm64-cross": "/usr/aarch64-linux-gnu/lib/libc.so.6",
};

function hasProgram(name: string): boolean {
  return `${process.env.PATH}:/usr/sbin:/sbin`.split(":").some((folder) => existsSync(`${folder}/${name}`));
}

function missingFrom(packages: Packages): string[] {
  const isThere = (sign: string): boolean =>
    sign.startsWith("/") ? globSync(sign.slice(1), { cwd: "/" }).length > 0 : hasProgram(sign);
  return Object.keys(packages).filter((name) => !isThere(packages[name]!));
}

function aptGet(args: string[]): void {
  const command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", ...args];
  if (process.getuid!() !== 0) command.unshift("sudo", "-n");
  spawnSync(command[0]!, command.slice(1), { stdio: ["ignore", 2, 2] });
}

function mayInstall(): boolean {
  return hasProgram("apt-get") && (process.getuid!() === 0 || spawnSync("sudo", ["-n", "true"]).status === 0);
}

/** Installs what is missing if it has the right to. Names and returns the packages that are missing still. */
export function installPackages(packages: Packages): string[] {
  let missing = missingFrom(packages);
  if (missing.length > 0 && mayInstall()) {
    console.error(`Installing ${missing.join(" ")}`);
    aptGet(["update"]);
    aptGet(["install", "-y", "--no-install-recommends", ...missing]);
    missing = missingFrom(packages);
  }
  if (missing.length > 0) console.error(`Missing packages. To get them: sudo apt-get install ${missing.join(" ")}`);
  return missing;
}
