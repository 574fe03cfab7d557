// A real Slurm, behind an sbatch that behaves as those of busy or strict sites do.
import { expect } from "bun:test";
import { until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";
import { flowText } from "../../inputs/flow/support.ts";
import { resource, resourcesFile, user } from "../jobs/support.ts";

const rig = sharedRig({ slurm: true, slurmSettings: ["PartitionName=secret Nodes=ALL Hidden=YES AllowGroups=ALL"] });
const test = needs(...SLURM);
const FAILED = "sbatch: error: Batch job submission failed:";

/** `scripts` gives shell text that runs before the real tool. Jobs that Slurm accepts are noted in `accepted`. */
async function behind(scripts, files = {}) {
  const me = user(files, { rig: await rig(), sites: null });
  for (const tool of ["sinfo", "squeue", "sbatch", "scancel", "scontrol"]) {
    const real = tool === "sbatch" ? `sbatch "$@" | tee -a ~/accepted` : `${tool} "$@"`;
    me.write(`bin/${tool}`, `#!/bin/sh\nreal() { ${real}; }\n${scripts[tool] ?? ""}\nreal "$@"`);
  }
  const manager = `<slurm_path>${me.path("bin")}</slurm_path>`;
  me.write(".home/resources.xml", resourcesFile(resource("big", "slurm", { manager, delay: 30 })));
  return me;
}

test("a job waits out each passing trouble, with a hint where the account may be the cause", async () => {
  const me = await behind({
    sbatch: `if [ -s ~/troubles ]; then head -n 1 ~/troubles >&2; sed -i 1d ~/troubles; exit 1; fi`,
  }, {
    troubles: [
      "sbatch: error: AssocMaxSubmitJobLimit",
      `${FAILED} Socket timed out on send/recv operation`,
      `${FAILED} Zero Bytes were transmitted or received`,
      `${FAILED} Slurm backup controller in standby mode`,
      "sbatch: error: AssocGrpSubmitJobsLimit",
      "sbatch: error: QOSGrpSubmitJobsLimit\n",
    ].join("\n"),
  });
  const { stdout, stderr } = await me.drover(["submit", "--", "true"]);
  expect(stderr).toMatch(/is Ready: .*AssocMaxSubmitJobLimit.*--account/);
  expect((await me.wait(stdout.trim())).state).toBe("Done (Success)");
  expect([me.lines("troubles"), me.lines("accepted").length]).toEqual([[], 1]);
});

test("a job that was queued although sbatch timed out is found, also if squeue is down for a while", async () => {
  const me = await behind({
    sbatch: `real --hold "$@" >/dev/null; touch ~/down; echo '${FAILED} Socket timed out' >&2; exit 1`,
    squeue: `if [ -e ~/down ]; then echo asked >>~/down; echo 'squeue: error: no answer' >&2; exit 1; fi`,
  });
  const id = await me.submit("--", "true");
  await until(() => me.lines("down").length >= 2);
  expect((await me.status(id)).state).toBe("Ready");
  await me.run(["rm", "down"]);
  await until(async () => (await me.status(id)).state === "Scheduled");
  expect(me.lines("accepted")).toEqual([(await me.status(id)).batchId]);
  await me.run(["scontrol", "release", me.lines("accepted")[0]]);
  expect((await me.wait(id)).state).toBe("Done (Success)");
});

test("a site that refuses --mem gets none, unless the user asked for it", async () => {
  const me = await behind({
    sbatch: `if { echo "$@"; cat job.sh; } | grep -q -e --mem=; then echo '--mem is not supported' >&2; exit 1; fi`,
  }, { "w.dag": "TASK a true" });
  expect((await me.wait(await me.submit("w.dag"))).state).toBe("Done (Success)");
  expect((await me.drover(["submit", "w.dag", "--memory", "1G"])).stderr).toContain("--mem is not supported");
  expect(me.lines("accepted")).toHaveLength(1);
});

test("a hidden partition takes the jobs that name it, and no others", async () => {
  // Slurm hides nothing from root.
  const me = await behind({ sinfo: `case " $* " in *" -a "*) ;; *) set -- -p debug "$@" ;; esac` }, {
    "a.jdl": 'Executable = "/bin/true"',
  });
  expect((await me.drover(["list-match", "a.jdl"])).stdout).toMatch(/^(?![^]*secret)[^]*slurm-debug/);
  await me.finish("--partition", "secret", "--", "printenv", "SLURM_JOB_PARTITION");
  expect(me.lines("out/stdout")).toEqual(["secret"]);
});

test("with Slurm and no resources file, nothing runs on the login node unless it is named", async () => {
  const line = `g.sh("echo job=$SLURM_JOB_ID >>$HOME/where");`;
  const me = user({ "flow.ts": flowText("", line.repeat(2)), "a.jdl": 'Executable = "/bin/true"' }, {
    rig: await rig(),
    sites: null,
  });
  expect((await me.drover(["run", "--mode", "sites", "flow.ts"])).code).toBe(0);
  expect(me.read("where")).toMatch(/^(job=\d+\n){2}$/);
  expect((await me.drover(["list-match", "a.jdl"])).stdout).not.toContain("fork-local");
  expect((await me.finish("--site", "local", "a.jdl")).site).toBe("local");
});
