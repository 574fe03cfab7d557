// `npm test`: installs what the tests need, builds, checks and tests. Arguments select test files.
// `npm run test:conda` (--conda) runs only test/conda, whose tests install packages from conda-forge.
import { spawnSync } from "node:child_process";
import { XMLParser } from "fast-xml-parser";
import { existsSync, readFileSync, rmSync } from "node:fs";
import process from "node:process";
import { installPackages, TEST_PACKAGES } from "./system-packages.ts";
import { ROOT, runTool } from "./toolchain.ts";

const REPORT = `${ROOT}/dist/test-report.xml`;

function printTotals(): void {
  const { testsuites } = new XMLParser({ ignoreAttributes: false, attributeNamePrefix: "" }).parse(
    readFileSync(REPORT),
  );
  const { tests, failures, skipped } = testsuites;
  console.log(`${tests - failures - skipped} passed, ${failures} failed, ${skipped} skipped`);
}

if (installPackages(TEST_PACKAGES).length > 0) {
  if (process.env.CI === "true") process.exit(1);
  console.error("The tests that need them are skipped.");
}
const isConda = process.argv[2] === "--conda";
const args = process.argv.slice(isConda ? 3 : 2);
if (isConda) {
  runTool("bun", ["scripts/build.ts", "--if-stale"]);
} else {
  runTool("bun", ["scripts/build.ts"]);
  runTool("deno", ["fmt", "--check"]);
  runTool("deno", ["lint"]);
  runTool("tsc", []);
  runTool("bun", ["scripts/check-imports.ts"]);
}

// The first test that needs a conda package also waits for its download.
const suite = isConda
  ? ["--timeout=600000", ...args.some((arg) => arg.includes("test/conda")) ? [] : ["test/conda/"]]
  : ["--timeout=120000", "--path-ignore-patterns=**/test/conda/**"];
rmSync(REPORT, { force: true });
const flags = ["--parallel=3", "--reporter=junit", `--reporter-outfile=${REPORT}`, ...suite];
const { status } = spawnSync(process.execPath, ["test", ...flags, ...args], {
  cwd: ROOT,
  stdio: "inherit",
});
if (existsSync(REPORT)) printTotals();
process.exit(status ?? 1);
