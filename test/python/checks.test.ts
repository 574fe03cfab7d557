import { expect } from "bun:test";
import { ROOT, start } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const FOLDERS = ["python", "examples/python", "scripts/bench/python"];
const CHECKS = {
  black: ["--check", "--diff", ...FOLDERS, "test/python"],
  flake8: [...FOLDERS, "test/python"],
  mypy: FOLDERS,
};

for (const [tool, args] of Object.entries(CHECKS)) {
  needs(`/usr/bin/${tool}`)(`${tool} accepts the Python code`, async () => {
    const { code, stdout, stderr } = await start([`/usr/bin/${tool}`, ...args], { cwd: ROOT });
    expect(code, stdout + stderr).toBe(0);
  });
}
