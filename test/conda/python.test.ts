import { expect } from "bun:test";
import { project, source } from "../python/support.ts";
import { condaEnvironment } from "../../scripts/conda.ts";
import { needs } from "../support/needs.ts";

for (const version of ["3.9", "3.14"]) {
  needs("micromamba")(`the module works on Python ${version}`, async () => {
    const prefix = await condaEnvironment(`python=${version}`);
    const folder = await project({ "cases.py": source("cases.py") });
    const { code, stderr } = await folder.run([`${prefix}/bin/python`, "cases.py"]);
    expect(code, stderr).toBe(0);
    expect(stderr).not.toContain("Warning");
  });
}
