// `npm run release`: writes dist/release, with the executable for each CPU and what a site installs beside it.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import manifest from "../package.json" with { type: "json" };
import { thirdPartyNotices } from "./notices.ts";
import { compileDrover, ROOT } from "./toolchain.ts";

const RELEASE = `${ROOT}/dist/release`;
/** Our name for each CPU, and Bun's. */
const CPUS = { x86_64: "x64", arm64: "aarch64" };
const GENERATED = { "drover.1": ["man"], "drover.bash": ["completion", "bash"], "_drover": ["completion", "zsh"] };

/** npm installs only the runtime for this machine, so the others are fetched as tarballs. */
function runtimeFor(cpu: string): string {
  const version = manifest.devDependencies.bun;
  const cwd = `${ROOT}/dist/runtimes/${cpu}-${version}`;
  if (!existsSync(`${cwd}/package/bin/bun`)) {
    mkdirSync(cwd, { recursive: true });
    const tarball = execFileSync("npm", ["pack", "--silent", `@oven/bun-linux-${cpu}@${version}`], { cwd });
    execFileSync("tar", ["xzf", tarball.toString().trim()], { cwd });
  }
  return `${cwd}/package/bin/bun`;
}

function checksumLine(name: string): string {
  return `${createHash("sha256").update(readFileSync(`${RELEASE}/${name}`)).digest("hex")}  ${name}\n`;
}

rmSync(RELEASE, { recursive: true, force: true });
mkdirSync(RELEASE);
for (const [name, cpu] of Object.entries(CPUS)) {
  const flags = [`--target=bun-linux-${cpu}`, `--compile-executable-path=${runtimeFor(cpu)}`];
  compileDrover(`${RELEASE}/drover-linux-${name}`, flags);
}
for (const [name, args] of Object.entries(GENERATED)) {
  writeFileSync(`${RELEASE}/${name}`, execFileSync(`${ROOT}/dist/drover`, args));
}
copyFileSync(`${ROOT}/LICENSE`, `${RELEASE}/LICENSE`);
copyFileSync(`${ROOT}/examples/modulefile`, `${RELEASE}/modulefile`);
writeFileSync(`${RELEASE}/THIRD-PARTY-NOTICES`, await thirdPartyNotices());
writeFileSync(`${RELEASE}/SHA256SUMS`, readdirSync(RELEASE).sort().map(checksumLine).join(""));
console.log(`drover ${manifest.version} is in ${RELEASE}`);
