import { readdirSync } from "node:fs";
import { expect, test } from "bun:test";
import { gate, resource, user } from "../../sites/jobs/support.ts";
import { DROVER, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../../support/rig.ts";
import { PROBE } from "../../runners/wasi/support.ts";
import { flowText, REFERENCE, referenceFiles } from "./support.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const onSites = (me, file = "flow.ts", ...flags) => me.drover(["run", "--mode", "sites", file, ...flags]);

async function overSsh(files) {
  const cluster = await rig();
  const session = `<ssh_args>-F ${cluster.sshConfig}</ssh_args>`;
  return [user(files, { rig: cluster, sites: [resource("far", "slurm", { ssh: "rig", session })] }), cluster];
}

needs(...SLURM, ...SSH)("the reference cases give their answers as Slurm jobs over SSH, and under srun", async () => {
  const [me] = await overSsh(referenceFiles());
  await Promise.all(
    Object.entries(REFERENCE).map(async ([name, answer]) => {
      const asJobs = await onSites(me, `${name}.ts`);
      expect([asJobs.code, asJobs.stdout], asJobs.stderr).toEqual([0, answer]);
    }),
  );
  for (const [name, answer] of Object.entries(REFERENCE)) {
    const onRanks = await me.run(["srun", "--mpi=pmi2", "-N2", "-n2", DROVER, "run", "-s", "-j", "1", `${name}.ts`]);
    expect([onRanks.code, onRanks.stdout], onRanks.stderr).toEqual([0, answer]);
    expect(onRanks.stderr.match(/done/g)).toHaveLength(1);
  }
});

needs(...SLURM, ...SSH)("after kill -9 a queued job is found again, and modules and files reach the site", async () => {
  const [me, cluster] = await overSsh({
    "flow.ts": flowText(
      `job: () => [shout(fs.readFileSync(context().folder + "/in", "utf8")), process.env.SLURM_JOB_ID]`,
      `return g.call(t.job, [], { files: { in: "data" } });`,
      `import { shout } from "./lib/shout";`,
    ),
    "lib/shout.ts": `export const shout = (text: string) => text.toUpperCase();`,
    data: "quiet",
  });
  const queue = async () => (await cluster.run(["squeue", "-h", "-t", "PD", "-o", "%i"])).stdout.trim();
  await cluster.run(["scontrol", "update", "PartitionName=debug", "State=DOWN"]);
  const run = onSites(me);
  const id = await until(queue);
  run.child.kill("SIGKILL");
  await run;
  const resumed = onSites(me);
  await cluster.run(["scontrol", "update", "PartitionName=debug", "State=UP"]);
  const { stdout, stderr } = await resumed;
  expect(stdout, stderr).toBe(`["QUIET","${id}"]\n`);
});

test("nodes go round the active sites or to the one that they name, and files follow them", async () => {
  const site = (name) =>
    resource(name, "bsh", { more: `<application><prefix>export SITE=${name}</prefix></application>` });
  const me = user({
    "flow.ts": flowText(
      `site: () => process.env.SITE ?? "coordinator", read: () => fs.readFileSync(context().folder + "/f", "utf8")`,
      `const shared = (word, options) => g.sh("printf $SITE$W >>log", { sharedFolder: "s", env: { W: word }, ...options });
       const made = g.sh("mkdir d; printf $SITE >d/1.x", { site: "b" });
       const copied = g.sh("cat before in/1.x >out", { site: "a", files: { in: made.file("d/*.x") }, sameProcess: [g.sh("printf + >before")] });
       const nodes = [g.call(t.site, [], { local: true }), copied.file("out").text(),
         shared("2", { after: [shared("1", { site: "b" })] }).file("log").text(),
         g.call(t.read, [], { site: "a", sameProcess: [g.sh("printf unit >f")] })];
       return [(await g.all([g.call(t.site, []), g.call(t.site, [])])).sort(), ...await g.all(nodes)];`,
    ),
  }, { sites: [site("a"), site("b")] });
  const { stdout, stderr } = await onSites(me);
  expect(JSON.parse(stdout || "0"), stderr).toEqual([["a", "b"], "coordinator", "+b", "b1b2", "unit"]);
  expect((await onSites(me)).stderr).toMatch(/(\d+) done \(\1 earlier\)/);
});

test("failures on a site come back with their stack, and a stopped node's job is cancelled", async () => {
  const me = user();
  me.write(
    "flow.ts",
    flowText(
      `fail() { mark("try"); throw new Error("far away"); }`,
      `const slow = g.sh(${
        JSON.stringify(`echo half >part; touch ${me.path("up")}; ${gate(me.path("never"))}`)
      }, { id: "slow" });
       const lazy = g.sh("true", { tries: 1 }).file("out").text();
       const ends = [g.call(t.fail, [], { tries: 2 }), lazy, slow].map((node) => node.then(null, (e) => [e.kind, e.message, e.stderr]));
       while (!has("up")) await pause();
       await slow.fetch("part", "part"); slow.stop();
       return Promise.all(ends);`,
    ),
  );
  const { code, stdout, stderr } = await onSites(me);
  expect([code, JSON.parse(stdout || "0")], stderr).toEqual([1, [
    ["execution", expect.stringContaining("far away"), expect.stringContaining(`${me.path("flow.ts")}:5`)],
    ["file", expect.stringContaining("declared output out"), ""],
    ["stopped", expect.anything(), ""],
  ]]);
  expect([me.lines("marks"), me.read("part")]).toEqual([["try", "try"], "half\n"]);
  const job = readdirSync(me.path(".home/jobs")).find((id) => id.endsWith(".slow"));
  await until(async () => (await me.status(job)).state === "Cancelled");
});

test("status names the site of a node that is still running", async () => {
  const me = user();
  me.write("flow.ts", flowText("", `await g.sh(${JSON.stringify(gate(me.path("go")))}, { id: "slow" });`));
  const running = onSites(me);
  await until(async () => /on here for/.test((await me.drover(["status", "flow.ts", "--task", "slow"])).stdout));
  me.write("go", "");
  expect((await running).code).toBe(0);
});

test("with no site the nodes run here after a warning, and an unknown site is refused", async () => {
  const files = { "flow.ts": flowText(`one: () => 1`, `return g.call(t.one, [], { site: "big" });`) };
  expect(await onSites(user(files, { sites: [] }))).toMatchObject({
    stdout: "1\n",
    stderr: expect.stringContaining("no site is defined"),
  });
  expect(await onSites(user(files))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^flow.ts:6:\d+: there is no site 'big'/),
  });
});

test("a fresh start, and clean, remove the shared folders and failed jobs of the run before", async () => {
  const me = user({
    "flow.ts": flowText(
      ``,
      `g.sh("touch kept", { sharedFolder: "s", after: [g.sh("true", { sharedFolder: "s" })] }); g.sh("touch lost; false", { tries: 1 });`,
    ),
    "clean.ts": `import flow from "./flow.ts"; await flow.clean({ name: "flow.ts" });`,
  });
  const left = async () =>
    (await me.run(["find", ".gmJobManager", "-name", "kept", "-o", "-name", "lost"])).stdout.match(/.+/g) ?? [];
  await onSites(me);
  const first = await left();
  await onSites(me, "flow.ts", "--skip-rescue");
  const second = await left();
  expect([first.length, second.length, second.filter((path) => first.includes(path))]).toEqual([2, 2, []]);
  expect(await me.drover(["run", "clean.ts"])).toMatchObject({ code: 0, stderr: "" });
  expect([await left(), readdirSync(me.path(".home/jobs")), me.has("flow.ts.values")]).toEqual([[], [], false]);
});

needs(...SLURM, ...SSH)("a node's CPUs, ranks and time limit become those of its Slurm job", async () => {
  const [me] = await overSsh({
    "flow.ts": flowText(
      `cpus: () => context().cpus`,
      `const ranks = g.sh("echo $SLURM_PROCID >>seen", { ranks: 2 }).file("seen").text();
       const limit = g.sh("squeue -h -j $SLURM_JOB_ID -o '%l %C' >>limit", { timeout: "7m", cpus: 2 }).file("limit").text();
       return [(await ranks).trim().split("\\n").sort(), await limit, await g.call(t.cpus, [], { cpus: 2 })];`,
    ),
  });
  const { stdout, stderr } = await onSites(me);
  expect(JSON.parse(stdout || "0"), stderr).toEqual([["0", "1"], "7:00 2\n", 2]);
});

needs(...SLURM, ...SSH)("a WASI module runs inside its job, with files, variables and an exit code", async () => {
  const [me] = await overSsh({
    "probe.wasm": PROBE,
    data: "read\n",
    "flow.ts": flowText(
      ``,
      `const options = { files: { "probe.wasm": "probe.wasm", in: "data" }, env: { V: "1" }, tries: 1 };
       const good = g.sh(["./probe.wasm", "replace", "out", "cat", "in", "env", "V"], options).file("out").text();
       const bad = g.sh(["./probe.wasm", "say", "no", "exit", 3], { ...options, id: "bad" });
       return [await bad.then(null, (error) => [error.message, error.stdout]), await good];`,
    ),
  });
  const { stdout, stderr } = await onSites(me, "flow.ts", "-o", "printed");
  expect(JSON.parse(stdout || "0"), stderr).toEqual([["node bad failed: exit code 3", "no\n"], "read\nV=1\n"]);
});

test("a site's open_jobs_limit caps the nodes that are jobs at a time", async () => {
  const manager = "<jobs_limit>0</jobs_limit><open_jobs_limit>1</open_jobs_limit>";
  const me = user({}, { sites: [resource("here", "bsh", { manager })] });
  const work = `echo + >>${me.path("log")}; sleep 0.2; echo - >>${me.path("log")}`;
  me.write("flow.ts", flowText("", `await g.all([1, 2, 3].map((n) => g.sh("${work} # " + n)));`));
  expect((await onSites(me)).code).toBe(0);
  expect(me.lines("log").join("")).toBe("+-+-+-");
});
