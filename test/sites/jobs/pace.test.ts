// Jobs on this machine are noticed as they end, and a scheduler hears of many jobs in one call.
import process from "node:process";
import { expect, onTestFinished, test } from "bun:test";
import { pause } from "../../../src/sites/jobs/pause.ts";
import { readJob } from "../../../src/sites/jobs/store.ts";
import { until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";
import { gate, resource, resourcesFile, user } from "./support.ts";

const rig = sharedRig({ slurm: true });
const HOUR = 3600;
const SELDOM = { sites: [resource("here", "bsh", { delay: HOUR * 1000 })] };

test("local nodes follow one another without waiting for the next poll", async () => {
  const me = user({
    "chain.jdl": `Type = "DAG"; Executable = "/bin/sleep"; Arguments = "0.1"; Dependencies = {{a, b}, {b, c}};
      Nodes = [a = [Description = []]; b = [Description = []]; c = [Description = []]]`,
  }, SELDOM);
  expect((await me.wait(await me.submit("chain.jdl"))).outcome).toBe("Done (Success)");
});

test("the pause between two passes ends when a local job does", async () => {
  const me = user({}, SELDOM), home = process.env.DROVER_HOME;
  const id = await me.submit("--", "sh", "-c", gate(me.path("go")));
  await until(async () => (await me.status(id)).state === "Running");
  process.env.DROVER_HOME = me.path(".home");
  onTestFinished(() => home === undefined ? delete process.env.DROVER_HOME : process.env.DROVER_HOME = home);
  const resting = pause([readJob(id)], HOUR).then(() => me.has("go"));
  await me.status(id);
  me.write("go", "");
  expect(await resting).toBe(true);
});

/** The real tools, behind scripts that note each call with the cluster that it was meant for. */
async function watchedCluster(files, scancel = 'exec scancel "$@"') {
  const me = user(files, { rig: await rig(), sites: null });
  for (const tool of ["sinfo", "squeue", "sbatch", "scancel", "scontrol"]) {
    const note = `echo ${tool} $SLURM_CLUSTERS >>${me.path("calls")}; unset SLURM_CLUSTERS`;
    me.write(`bin/${tool}`, `#!/bin/sh\n${note}; ${tool === "scancel" ? scancel : `exec ${tool} "$@"`}`);
  }
  const site = resource("big", "slurm", { manager: `<slurm_path>${me.path("bin")}</slurm_path>` });
  me.write(".home/resources.xml", resourcesFile(site));
  const queue = async () => (await me.run(["squeue", "-h", "-t", "PD,R", "-o", "%t"])).stdout.split("\n").slice(0, -1);
  return { ...me, queue, cancels: () => me.lines("calls").filter((line) => line.startsWith("scancel")) };
}

const MANY = { "many.jdl": `JobType = "Parametric"; Parameters = 12; Executable = "/bin/sleep"; Arguments = "600"` };

needs(...SLURM)("running and queued nodes are cancelled together", async () => {
  const me = await watchedCluster(MANY), id = await me.submit("many.jdl");
  await until(async () => {
    const states = (await me.status(id)).nodes.map(({ state }) => state);
    return states.includes("Running") && states.every((state) => state === "Running" || state === "Scheduled");
  });
  const { state, nodes } = await me.json(["cancel", id]);
  expect(new Set([state, ...nodes.map((node) => node.state)])).toEqual(new Set(["Cancelled"]));
  expect(await me.queue()).toEqual([]);
  // The command, the watcher and the driver may each get hold of some.
  expect(me.cancels().length).toBeLessThanOrEqual(3);
});

needs(...SLURM)("jobs on two clusters behind one set of tools are never in one call", async () => {
  const me = await watchedCluster(), ids = [];
  for (const SLURM_CLUSTERS of ["east", "west", "east"]) {
    const { stdout } = await me.drover(["submit", "--scheduler-option=--hold", "--", "true"], {
      env: { SLURM_CLUSTERS },
    });
    ids.push(stdout.trim());
  }
  await me.drover(["cancel", ...ids]);
  expect(new Set(me.cancels())).toEqual(new Set(["scancel east", "scancel west"]));
  expect(await me.queue()).toEqual([]);
});

needs(...SLURM)("a running job that the scheduler refuses to cancel is not called Cancelled", async () => {
  const me = await watchedCluster({}, `[ -e "\${0%/*}/allowed" ] && exec scancel "$@"; echo denied >&2; exit 1`);
  const id = await me.submit("--", "sleep", "600");
  await until(async () => (await me.status(id)).state === "Running");
  const refused = await me.drover(["cancel", id]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("cannot cancel: denied")]);
  me.write("bin/allowed", "");
  expect((await me.json(["cancel", id])).state).toBe("Cancelled");
});
