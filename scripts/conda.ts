// Packages from conda-forge, for the tests in test/conda and the benchmarks that compare with one.
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { promisify } from "node:util";

/** Outside the repository, so that all checkouts share one download. */
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "drover-tests/conda");
const INSTALL_SECONDS = 540;

// The marker is written last, so an installation that was cut short is made again.
const INSTALL = `prefix=$1; shift
[ -e "$prefix/.complete" ] && exit
rm -rf "$prefix" && micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 &&
  touch "$prefix/.complete"`;

/** The folder of an environment with these packages, as in `await condaEnvironment("openmpi=5")`. Made on first use. */
export async function condaEnvironment(...packages: string[]): Promise<string> {
  const prefix = join(CACHE, packages.join("+").replace(/[^\w.+-]/g, "-"));
  mkdirSync(CACHE, { recursive: true });
  const env = { ...process.env, MAMBA_ROOT_PREFIX: join(CACHE, ".root") };
  await promisify(execFile)("flock", [`${prefix}.lock`, "sh", "-c", INSTALL, "sh", prefix, ...packages], {
    env,
    timeout: INSTALL_SECONDS * 1000,
  }).catch((error) => {
    throw new Error(`cannot install ${packages.join(" ")} from conda-forge:\n${error.stderr || error.message}`);
  });
  return prefix;
}
