// Other vendors' habits and failing calls, played by a few lines of C in front of the real MPICH.
import { expect } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { DROVER, scratch } from "../support/drover.ts";
import { mpich } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";

const test = needs("mpiexec.mpich", "mpicc.mpich", "gcc");
const HEADERS = ["mpi", "sched", "stdlib", "string"].map((name) => `#include <${name}.h>\n`).join("");

async function runWith(source, dag, { ranks = 2, flags = [], env } = {}) {
  const folder = scratch({ "shim.c": HEADERS + source, "w.dag": dag });
  const built = await folder.run(["mpicc.mpich", "-D_GNU_SOURCE", "-shared", "-fPIC", "shim.c", "-o", "shim.so"]);
  expect(built.code, built.stderr).toBe(0);
  const argv = [...mpich(ranks), DROVER, "--mpi-lib", folder.path("shim.so"), ...flags, "w.dag"];
  return { ...folder, ...await folder.run(argv, { env }) };
}

test("MVAPICH2 is accepted, and its pinning in MPI_Init is undone", async () => {
  const { code, stdout, stderr } = await runWith(
    `int MPI_Get_library_version(char *text, int *length) {
      *length = strlen(strcpy(text, "MVAPICH2 Version      :\\t2.3.7\\n"));
      return 0;
    }
    int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
      cpu_set_t one; CPU_ZERO(&one); CPU_SET(sched_getcpu(), &one);
      sched_setaffinity(0, sizeof one, &one);
      return PMPI_Init_thread(argc, argv, wanted, given);
    }`,
    "TASK a grep Cpus_allowed_list /proc/self/status",
  );
  expect([code, stdout], stderr).toEqual([
    0,
    /Cpus_allowed_list.*\n/.exec(readFileSync("/proc/self/status", "utf8"))[0],
  ]);
});

test("Cray's GPU support is off for drover's own start, and on for tasks", async () => {
  const { code, stdout, stderr } = await runWith(
    `int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
      if (strcmp(getenv("MPICH_GPU_SUPPORT_ENABLED"), "0")) _Exit(9);
      return PMPI_Init_thread(argc, argv, wanted, given);
    }`,
    "TASK a printenv MPICH_GPU_SUPPORT_ENABLED",
    { env: { MPICH_GPU_SUPPORT_ENABLED: "1" } },
  );
  expect([code, stdout], stderr).toEqual([0, "1\n"]);
});

test("a failed send is reported, and is never taken for success", async () => {
  const { code, stderr, lines } = await runWith(
    `int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm world, MPI_Request *request) {
      static int sends;
      return to == 1 && ++sends == 2 ? MPI_ERR_OTHER : PMPI_Isend(data, count, type, to, tag, world, request);
    }`,
    "TASK a sh -c 'echo ran >>log'",
    { flags: ["--rank-timeout", "2s"] },
  );
  expect(stderr).toContain("rank 0 has lost contact with rank 1: MPI_Isend failed: Other MPI error");
  expect(code).not.toBe(0);
  expect([lines("log"), lines("w.dag.rescue")]).toEqual([[], []]);
});

test("a library that cannot tell the world's size stops the run with its own words", async () => {
  const { code, stdout, stderr } = await runWith(
    "int MPI_Comm_size(MPI_Comm world, int *size) { return PMPI_Comm_size(world, size) + MPI_ERR_COMM; }",
    "TASK a echo ran",
  );
  expect(stderr).toContain("drover: MPI_Comm_size failed: Invalid communicator");
  expect(code).not.toBe(0);
  expect(stdout).not.toContain("ran\n");
});

for (const [real, folderName] of [["mpiexec.openmpi", "openmpi4-intel"], ["mpiexec.mpich", "vendor"]]) {
  needs(real)(`${real} is recognised in a folder named ${folderName}`, async () => {
    const folder = scratch({
      [`${folderName}/mpiexec`]: `#!/bin/sh\nexec ${real} "$@"`,
      "w.dag": "TASK a --ranks 2 sh -c 'echo ${OMPI_COMM_WORLD_SIZE:-$PMI_SIZE}'",
    });
    const { code, stdout, stderr } = await folder.drover(["--host-cpus", "4", "w.dag"], {
      env: {
        PATH: `${folder.path(folderName)}:${process.env.PATH}`,
        OMPI_ALLOW_RUN_AS_ROOT: "1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
      },
    });
    expect([code, stdout], stderr).toEqual([0, "2\n2\n"]);
  });
}
