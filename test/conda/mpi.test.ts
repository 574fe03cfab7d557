// MPI libraries that Debian lacks. drover passes over a library that it cannot use, and Debian's MPICH would then make
// a test pass, so each test checks which file was loaded.
import { describe, expect } from "bun:test";
import process from "node:process";
import { condaEnvironment } from "../support/conda.ts";
import { DROVER, scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const LIBRARIES = [
  { name: "Open MPI 5", package: "openmpi=5", version: /^Open MPI v5\./, abi: "Open MPI" },
];

for (const library of LIBRARIES) {
  const launch = async (folder, args) => {
    const root = await condaEnvironment(library.package);
    const flags = library.abi === "Open MPI" ? ["--allow-run-as-root", "--oversubscribe"] : [];
    const env = { PATH: `${root}/bin:${process.env.PATH}`, LD_LIBRARY_PATH: `${root}/lib`, ...library.env?.(root) };
    return { root, ...await folder.run([`${root}/bin/mpiexec`, ...flags, "-n", "3", DROVER, ...args], { env }) };
  };

  describe(library.name, () => {
    needs("micromamba")("doctor joins three ranks through this library", async () => {
      const { root, code, stdout, stderr } = await launch(scratch(), ["doctor", "--json"]);
      expect(code, stdout + stderr).toBe(0);
      const { ranks, mpiLibraries: [loaded] } = JSON.parse(stdout);
      expect(ranks).toBe(3);
      expect(loaded).toMatchObject({ version: expect.stringMatching(library.version), abi: library.abi });
      expect(loaded.path).toStartWith(root);
    });
  });
}
