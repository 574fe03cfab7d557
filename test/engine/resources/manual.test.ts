import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { ROOT, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";

const page = readFileSync(`${ROOT}/docs/resources.md`, "utf8");
const [requests, limits, launcher] = Array.from(page.matchAll(/```sh\n([^`]*)```/g), (block) => block[1]);
const [fits, ensemble] = Array.from(page.matchAll(/```dag\n([^`]*)```/g), (block) => block[1]);

function runIn(folder, script) {
  const PATH = `${folder.path("bin")}:${ROOT}/dist:${process.env.PATH}`;
  const asRoot = { OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" };
  return folder.run(["sh", "-ec", script], { env: { PATH, TMPDIR: folder.dir, ...asRoot } });
}

test("the first example in docs/resources.md", async () => {
  const path = "examples/resources/requests.dag";
  const { stdout } = await runIn(scratch({ [path]: readFileSync(`${ROOT}/${path}`) }), requests);
  expect(stdout.trim().split("\n").sort().join("; ")).toMatch(
    /^count: 42; elsewhere: fast in \/; score: GPU [46]; threads: 2; train: GPU [46]$/,
  );
});

test("the counted limits in docs/resources.md", async () => {
  const { stdout, stderr } = await runIn(scratch({ "fits.dag": fits }), limits);
  expect(stdout.trim().split("\n").sort()).toEqual(["fit1", "fit2", "merge", "plot"]);
  expect(stderr).not.toContain("warning");
});

test("the ensemble in docs/resources.md reserves a CPU for each thread of each rank", async () => {
  const folder = scratch({ "w.dag": ensemble });
  const { stdout } = await folder.drover([
    "plan",
    "w.dag",
    "--nodes=4,5",
    "--host-cpus=128",
    "--task-runtime=1h",
    "--json",
  ]);
  const [four, five] = JSON.parse(stdout);
  expect([four.makespan / 3600, five.makespan / 3600].map(Math.round)).toEqual([2, 1]);
  expect(five.utilization).toBeCloseTo((32 + 8 * 4 + 512) / 640);
});

needs("mpiexec.openmpi")("the launcher line in docs/resources.md starts the ranks", async () => {
  const folder = scratch({
    "work.dag": "TASK a --ranks 2 printenv OMPI_COMM_WORLD_RANK\n",
    "bin/mpiexec": '#!/bin/sh\nexec mpiexec.openmpi "$@"\n',
  });
  const { stdout, stderr } = await runIn(folder, `${launcher.trim()} --host-cpus 2`);
  expect(stdout.trim().split("\n").sort(), stderr).toEqual(["0", "1"]);
});
