// MPI libraries that Debian lacks. drover passes over a library that it cannot use, and Debian's MPICH would then make
// a test pass, so each test checks which file was loaded.
import { describe, expect } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { condaEnvironment } from "../../scripts/conda.ts";
import { DROVER, scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const LIBRARIES = [
  { name: "Open MPI 5", package: "openmpi=5", version: /^Open MPI v5\./, abi: "Open MPI" },
  { name: "MVAPICH", package: "mvapich", version: /^MVAPICH \d/, abi: "MPICH" },
  { name: "Intel MPI", package: "impi_rt", version: /^Intel/, abi: "MPICH", env: (root) => ({ I_MPI_ROOT: root }) },
];

for (const library of LIBRARIES) {
  const launch = async (folder, args) => {
    const root = await condaEnvironment(library.package);
    const flags = library.abi === "Open MPI" ? ["--oversubscribe"] : [];
    const env = {
      PATH: `${root}/bin:${process.env.PATH}`,
      LD_LIBRARY_PATH: `${root}/lib`,
      OMPI_ALLOW_RUN_AS_ROOT: "1",
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
      ...library.env?.(root),
    };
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

    needs("micromamba")("a run forwards large output, and its tasks are not pinned", async () => {
      const folder = scratch({
        "w.dag": Array.from({ length: 40 }, (_, at) => `TASK t${at} ./task\n`).join(""),
        task: `#!/bin/sh
grep -o '/.*libmpi.*' /proc/$PPID/maps >>libraries; grep Cpus_allowed_list /proc/self/status >>cpus
head -c 100000 /dev/zero`,
      });
      const { root, code, stderr } = await launch(folder, ["-o", "out", "w.dag"]);
      expect(code, stderr).toBe(0);
      expect(folder.read("out")).toHaveLength(4_000_000);
      expect(folder.lines("libraries").length).toBeGreaterThan(0);
      expect(folder.lines("libraries").filter((path) => !path.startsWith(root))).toEqual([]);
      const own = /Cpus_allowed_list.*/.exec(readFileSync("/proc/self/status", "utf8"))[0];
      expect(new Set(folder.lines("cpus"))).toEqual(new Set([own]));
    });

    needs("micromamba")("its mpiexec starts a task with --ranks", async () => {
      const folder = scratch({ "w.dag": "TASK a --ranks 2 sh -c 'echo ${OMPI_COMM_WORLD_SIZE:-$PMI_SIZE}'" });
      const { code, stdout, stderr } = await launch(folder, ["--host-cpus", "4", "w.dag"]);
      expect([code, stdout], stderr).toEqual([0, "2\n2\n"]);
    });
  });
}
