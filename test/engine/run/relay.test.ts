import { expect } from "bun:test";
import { DROVER, scratch } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { HANGING, signalRanks, untilDeserted, untilHanging } from "../safety/support.ts";
import { meeting, numbered } from "./modes.ts";

const relayTest = needs("mpiexec.mpich");
const RUN = ["env", "DROVER_RELAY_FROM=2", ...mpich(4), DROVER, "--host-cpus=3", "w.dag"];

relayTest("behind a relay, every rank runs tasks under its own number", async () => {
  const folder = scratch({ "w.dag": meeting(3, "echo $PMC_RANK $PMC_HOST_RANK") });
  const { code, stdout } = await folder.run([...RUN, "--pegasus"]);
  expect(code).toBe(0);
  expect(stdout.match(/^\d \d$/gm).sort()).toEqual(["1 0", "2 1", "3 2"]);
  expect(stdout.match(/slot=\d/g).sort()).toEqual(["slot=1", "slot=2", "slot=3"]);
});

relayTest("large output and forwarded files pass through a relay whole", async () => {
  const task = (at) => `TASK t${at} -F part${at}=all sh -c "seq 100000; echo ${at} >part${at}"`;
  const folder = scratch({ "w.dag": numbered(6, task) + numbered(200, (at) => `TASK quick${at} true`) });
  expect((await folder.run([...RUN, "-o", "out"])).code).toBe(0);
  expect(folder.read("out")).toBe(numbered(100_000, (at) => at + 1).repeat(6));
  expect([folder.lines("all").sort().join(""), folder.has("part5")]).toEqual(["012345", false]);
  expect(folder.lines("w.dag.rescue")).toHaveLength(206);
});

relayTest("a signal to a rank behind a relay stops the run", async () => {
  const folder = scratch(HANGING);
  const run = folder.run([...RUN, "--summary", "summary.json"]);
  await untilHanging(folder);
  signalRanks(folder, "SIGTERM", 3);
  expect((await run).code).toBe(75);
  expect(JSON.parse(folder.read("summary.json"))).toMatchObject({ done: 1, interrupted: 2 });
  await untilDeserted(folder);
});
