// Builds what the npm package holds besides dist/drover: the library, its types and the notices.
// The library is bundled JavaScript, because Deno runs no TypeScript from node_modules.
import { rmSync, writeFileSync } from "node:fs";
import { thirdPartyNotices } from "./notices.ts";
import { ROOT, runTool, THREAD_ENTRIES } from "./toolchain.ts";

const ENTRY = "src/api/index.ts";

for (const folder of ["lib", "types"]) rmSync(`${ROOT}/dist/${folder}`, { recursive: true, force: true });
runTool("bun", [
  "build",
  ENTRY,
  "src/api/function-process.ts",
  ...THREAD_ENTRIES,
  "--target=node",
  "--splitting",
  "--root=src",
  "--outdir=dist/lib",
  "--chunk-naming=chunks/[name]-[hash].[ext]",
]);
runTool("tsc", [
  ENTRY,
  "--ignoreConfig",
  "--declaration",
  "--emitDeclarationOnly",
  "--noCheck",
  ...["--target", "esnext", "--module", "preserve", "--rootDir", ".", "--outDir", "dist/types"],
]);
writeFileSync(`${ROOT}/dist/THIRD-PARTY-NOTICES`, await thirdPartyNotices());
