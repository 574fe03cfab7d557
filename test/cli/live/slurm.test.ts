import { expect } from "bun:test";
import { gate, user } from "../../sites/jobs/support.ts";
import { until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";

const rig = sharedRig({ slurm: true });

needs(...SLURM)("a submitted workflow takes tasks while it is queued and while it runs", async () => {
  const me = user({
    "w.dag": "",
    "early.dag": "TASK early sh held.sh\n",
    "late.dag": "TASK late true\nEDGE early late\n",
  }, {
    rig: await rig(),
    sites: null,
  });
  me.write("held.sh", `echo so far\n${gate(me.path("open"))}`);
  const id = await me.submit("w.dag", "--nodes", "2", "--keep-open", "--scheduler-option=--hold");
  expect((await me.drover(["add", "w.dag", "early.dag"])).code).toBe(0);
  const waiting = me.drover(["wait", id, "--task", "early"]);
  await me.run(["scontrol", "release", (await me.json(["status", "w.dag"])).job.batchId]);
  await until(async () => (await me.drover(["logs", id, "early"])).stdout === "so far\n");
  expect((await me.drover(["add", id, "late.dag"])).stderr).not.toContain("not running");
  expect((await me.drover(["close", id])).code).toBe(0);
  me.write("open", "");
  expect(await waiting).toMatchObject({ code: 0, stdout: "early: done\n" });
  expect(await me.json(["wait", "w.dag"])).toMatchObject({ state: "finished", done: 2, total: 2 });
});
