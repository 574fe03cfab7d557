import { describe, expect } from "bun:test";
import { join } from "node:path";
import process from "node:process";
import { DROVER, ROOT, scratch, start } from "../support/drover.ts";
import { LAUNCHERS, mpich } from "../support/mpi.ts";
import { NAMESPACES, needs } from "../support/needs.ts";

const here = (name) => join(import.meta.dirname, name);
const RUNTIMES = { Bun: [process.execPath], Deno: [join(ROOT, "node_modules/.bin/deno"), "run", "-A"] };
const OTHER_LIBRARY = { "MPICH": "libmpi.so.40", "Open MPI": "libmpich.so.12" };

for (const { name, program, compiler, launch } of LAUNCHERS) {
  describe(name, () => {
    for (const [runtime, command] of Object.entries(RUNTIMES)) {
      needs(program)(`messages of any size arrive whole and in order under ${runtime}`, async () => {
        const { code, stdout, stderr } = await start([...launch(3), ...command, here("exchange.ts")]);
        expect(code, stderr).toBe(0);
        expect(stdout.match(new RegExp(`of 3 got 1012 through ${name}`, "g"))).toHaveLength(3);
      });
    }

    needs(program, NAMESPACES)("doctor reports every host once, with the launcher's pinning undone", async () => {
      const alone = JSON.parse((await start([DROVER, "doctor", "--json"])).stdout).hosts[0];
      const flags = ["--bind-to", name === "MPICH" ? "core" : "core:overload-allowed"];
      const { code, stdout } = await start([...launch(3, { hosts: 2, flags }), DROVER, "doctor", "--json"]);
      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toMatchObject({
        ranks: 3,
        mpiLibraries: [{ abi: name }],
        hosts: [{ name: "node0", ranks: 2, cpus: alone.cpus }, { name: "node1", ranks: 1, cpus: alone.cpus }],
        problems: [],
      });
    });

    needs("mpiexec.mpich", "mpiexec.openmpi")("the other family's library is refused", async () => {
      const { code, stdout, stderr } = await start([...launch(2), DROVER, "doctor", "--mpi-lib", OTHER_LIBRARY[name]]);
      expect(code).not.toBe(0);
      expect(stdout + stderr).toMatch(/started 2 ranks, but .* sees 1 rank: the library does not match/);
    });

    needs(program, compiler, "gcc")("a task can be an MPI program, alone or under its own mpiexec", async () => {
      const folder = scratch();
      expect((await folder.run([compiler, here("hello.c"), "-o", "hello"])).code).toBe(0);
      const task = ["sh", "-c", `./hello && ${launch(2).join(" ")} ./hello`];
      const { code, stdout, stderr } = await folder.run([...launch(2), process.execPath, here("as-task.ts"), ...task]);
      expect(code, stderr).toBe(0);
      expect(stdout).toBe("world of 1\nworld of 2\nworld of 2\n");
    });
  });
}

needs("mpiexec.mpich", "gcc")("exit handlers of native libraries run once MPI is finalised", async () => {
  const folder = scratch({
    "leave.c": `#include <stdlib.h>
      #include <unistd.h>
      static void leave(void) { write(1, "left\\n", 5); }
      __attribute__((constructor)) static void arrive(void) { atexit(leave); }`,
  });
  await folder.run(["gcc", "-shared", "-fPIC", "leave.c", "-o", "leave.so"]);
  const { stdout } = await folder.run([...mpich(2), "env", "LD_PRELOAD=./leave.so", DROVER, "doctor"]);
  expect(stdout.match(/^left$/gm)).toHaveLength(2);
});

needs("mpiexec.mpich", "gcc")("a library is found under a vendor's name in the places that modules set", async () => {
  const folder = scratch({ "empty.c": "", "cray/lib/.keep": "", "broken/libmpi.so.12": "not a library" });
  const library = folder.path("cray/lib/libmpi_gnu.so.12");
  await folder.run(["gcc", "-shared", "empty.c", "-o", library, "-Wl,--no-as-needed", "-l:libmpich.so.12"]);
  folder.write("cray/bin/mpiexec", "#!/bin/sh\n");
  for (
    const env of [
      { LD_LIBRARY_PATH: folder.path("cray/lib") },
      { CRAY_MPICH_DIR: folder.path("cray") },
      { PATH: folder.path("cray/bin") },
    ]
  ) {
    const { mpiLibraries } = JSON.parse((await folder.drover(["doctor", "--json"], { env })).stdout);
    expect(mpiLibraries[0]).toMatchObject({ path: library, abi: "MPICH" });
  }
  const { stdout } = await folder.drover(["doctor"], { env: { LD_LIBRARY_PATH: folder.path("broken") } });
  expect(stdout).toMatch(/Warning: cannot load .*broken\/libmpi.so.12: file too short/);
});

needs()("a named library that is absent or is not MPI is a problem", async () => {
  const absent = await start([DROVER, "doctor"], { env: { DROVER_MPI_LIB: "/nowhere/libmpi.so" } });
  expect(absent.stdout).toContain("cannot load the MPI library: /nowhere/libmpi.so: cannot open shared object file");
  const other = await start([DROVER, "doctor", "--mpi-lib", "libm.so.6"]);
  expect(other.stdout).toContain("libm.so.6: not an MPI 3 library");
  expect([absent.code, other.code]).toEqual([1, 1]);
});

needs(NAMESPACES)("with no library to be found, the message says how to supply one", async () => {
  const hide =
    `for f in /usr/lib/*/libmpi.so.* /usr/lib/*/libmpich.so.*; do mount --bind /dev/null "$f"; done; exec "$@"`;
  const env = { PMI_RANK: "0", PMI_SIZE: "2" };
  const { code, stdout } = await start(["unshare", "-m", "sh", "-c", hide, "sh", DROVER, "doctor"], { env });
  expect(code).toBe(1);
  expect(stdout).toMatch(/found no MPI library for a PMI launcher[^]*LD_LIBRARY_PATH.*--mpi-lib/);
});
