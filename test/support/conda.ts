// Packages from conda-forge, for the tests in test/conda. Wrap those in `needs("micromamba")`.
import { homedir } from "node:os";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { start } from "./drover.ts";

/** Outside the repository, so that all checkouts share one download. */
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "drover-tests/conda");

// The marker is written last, so an installation that was cut short is made again.
const INSTALL = `prefix=$1; shift
[ -e "$prefix/.complete" ] && exit
rm -rf "$prefix" && micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" &&
  touch "$prefix/.complete"`;

/** The folder of an environment with these packages, as in `await condaEnvironment("openmpi=5")`. Made on first use. */
export async function condaEnvironment(...packages) {
  const prefix = join(CACHE, packages.join("+").replace(/[^\w.+-]/g, "-"));
  mkdirSync(CACHE, { recursive: true });
  const { code, stdout, stderr } = await start(
    ["flock", `${prefix}.lock`, "sh", "-c", INSTALL, "sh", prefix, ...packages],
    { env: { MAMBA_ROOT_PREFIX: join(CACHE, ".root") }, seconds: 540 },
  );
  if (code !== 0) throw new Error(`cannot install ${packages.join(" ")} from conda-forge:\n${stdout}${stderr}`);
  return prefix;
}
