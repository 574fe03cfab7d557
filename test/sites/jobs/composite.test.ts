// Submitted JDL jobs with nodes.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { expect, test } from "bun:test";
import { ROOT, sleep, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../../support/rig.ts";
import { gate, resource, states, user } from "./support.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const SUCCESS = "Done (Success)", FAILURE = "Done (Exit Code !=0)";
const roomy = (name, more) => resource(name, "bsh", { manager: "<jobs_limit>0</jobs_limit>", more });

const shell = (text, more = "") => `Executable = "/bin/sh"; Arguments = ${JSON.stringify(`-c "${text}"`)}; ${more}`;
const outcomes = ({ nodes }) => Object.fromEntries(nodes.map(({ node, outcome, state }) => [node, outcome ?? state]));

function dag(nodes, more = "") {
  const entries = Object.entries(nodes).map(([name, text]) => `'${name}' = [ Description = [ ${text} ] ];`);
  return `Type = "DAG"; Nodes = [ ${entries.join("\n")} ]; ${more}`;
}

function kill(pid) {
  try {
    if (pid) process.kill(pid, "SIGKILL");
  } catch {
    // It has just ended by itself.
  }
}

test.each(["dag", "collection", "parametric", "partitionable", "checkpointable", "normal"])(
  "examples/jdl/%s.jdl gives the same files by submit as by run",
  async (name) => {
    const me = user(), file = join(ROOT, `examples/jdl/${name}.jdl`);
    expect((await me.drover(["run", file, "--name", "run", "--dir", "ran"])).code).toBe(0);
    const job = await me.finish(file);
    expect(job.outcome, job.printed).toBe(SUCCESS);
    expect(readdirSync(me.path("out")).length).toBeGreaterThan(0);
    const { stdout, code } = await me.run(["diff", "-r", "-x", ".*", "ran", "out"]);
    expect(code, stdout).toBe(0);
  },
);

needs(...SLURM, "mpiexec")("examples/jdl/mpich.jdl runs by submit", async () => {
  const me = user({}, { rig: await rig(), sites: [resource("big", "slurm")] });
  const job = await me.finish(join(ROOT, "examples/jdl/mpich.jdl"));
  expect(job.outcome, job.printed).toBe(SUCCESS);
});

test("a stored job with nodes, of format 1, is taken to its end", async () => {
  const me = user(), id = "job-0000000dag";
  cpSync(join(ROOT, "test/fixtures/composite-job-v1"), me.path(`.home/jobs/${id}`), { recursive: true });
  me.write(`.home/active/${id}`, "");
  expect(outcomes(await me.wait(id))).toEqual({ a: SUCCESS, b: SUCCESS });
});

test("a failure aborts its descendants alone, and so does a file that was not produced", async () => {
  const me = user({
    "a.jdl": dag({
      bad: shell("exit 3"),
      child: shell("true"),
      grandchild: shell("true"),
      "odd/..": shell("echo hi >made", 'OutputSandbox = {"made", "lost"}'),
      needy: shell("true", "InputSandbox = root.nodes.'odd/..'.OutputSandbox[1]"),
      picky: shell("true", "Requirements = false"),
    }, "Dependencies = {{bad, child}, {child, grandchild}}"),
  });
  const id = await me.submit("a.jdl"),
    waited = await me.drover(["wait", id, "--json"]),
    job = JSON.parse(waited.stdout);
  expect(waited.code).toBe(1);
  expect(states(job)).toEqual(["Submitted", "Waiting", "Running", FAILURE]);
  expect(job.nodes.map(({ outcome, reason }) => [outcome, reason])).toEqual([
    [FAILURE, null],
    ["Aborted", `it depends on node bad, which is ${FAILURE}`],
    ["Aborted", `it depends on node bad, which is ${FAILURE}`],
    [SUCCESS, null],
    ["Aborted", "node odd/.. did not produce lost"],
    ["Aborted", expect.stringContaining("no compatible resources")],
  ]);
  expect((await me.drover(["status", id])).stdout).toMatch(/\.bad +Done \(Exit Code !=0\) +3 +here/);
  expect((await me.json(["output", id, "--dir", "all"])).files).toEqual(["odd%2F../made"]);
  expect((await me.json(["output", job.nodes[3].id, "--dir", "one"])).files).toEqual(["made"]);
  expect((await me.json(["status"])).map((listed) => [listed.id, listed.state])).toEqual([[id, "Cleared"]]);
});

test("one node can be cancelled before its turn or while it runs, and so can the whole", async () => {
  const me = user({}, { sites: [roomy("here")] }), held = shell(gate(me.path("never")));
  const nodes = { a: held, b: held, afterA: shell("true"), afterB: shell("true"), early: shell("true") };
  me.write("a.jdl", dag(nodes, "Dependencies = {{a, afterA}, {b, {afterB, early}}}"));
  const id = await me.submit("a.jdl");
  await until(async () => (await me.status(id)).nodes.filter(({ state }) => state === "Running").length === 2);
  expect(await me.status(`${id}.afterB`)).toMatchObject({ state: "Submitted", node: "afterB" });
  expect((await me.drover(["status", `${id}.none`])).code).toBe(2);
  expect((await me.drover(["output", id])).code).toBe(2);
  expect((await me.drover(["output", id, "--partial"])).code).toBe(0);
  for (const node of ["early", "a"]) expect((await me.json(["cancel", `${id}.${node}`])).state).toBe("Cancelled");
  expect((await me.wait(`${id}.afterA`)).outcome).toBe("Aborted");
  expect(outcomes(await me.status(id))).toMatchObject({ b: "Running", afterB: "Submitted" });
  const job = await me.json(["cancel", id]);
  expect(job.state).toBe("Cancelled");
  expect(outcomes(job)).toEqual({
    a: "Cancelled",
    b: "Cancelled",
    afterA: "Aborted",
    afterB: "Cancelled",
    early: "Cancelled",
  });
  await until(() => !me.driverPid(id));
  expect((await me.drover(["output", id])).code).toBe(0);
});

test("a node that ends while the whole is being cancelled does not abort its descendants", async () => {
  const me = user({}, { sites: [roomy("here")] });
  const nodes = { parent: shell(gate(me.path("never"))), child: shell("true"), grandchild: shell("true") };
  me.write("a.jdl", dag(nodes, "Dependencies = {{parent, child}, {child, grandchild}}"));
  const id = await me.submit("a.jdl");
  await until(async () => outcomes(await me.status(id)).parent === "Running");
  const driver = me.driverPid(id);
  // Held, the driver learns of the parent's end and of the cancellation at the same moment.
  process.kill(driver, "SIGSTOP");
  const cancelling = me.drover(["cancel", id]);
  // It may have been caught with a lock that the command needs.
  await Promise.race([cancelling, sleep(5)]);
  process.kill(driver, "SIGCONT");
  await cancelling;
  await until(() => !me.driverPid(id));
  expect(outcomes(await me.status(id))).toEqual({ parent: "Cancelled", child: "Cancelled", grandchild: "Cancelled" });
});

test("it goes on with no command, from the inputs and the JDL as they were at submission", async () => {
  const me = user({ "in.txt": "first" });
  me.write("last.jdl", shell(`cp in.txt ${me.path("seen")}`, 'InputSandbox = "in.txt"'));
  me.write(
    "a.jdl",
    dag({ a: shell(gate(me.path("go"))) }, "Dependencies = {a, b}").replace("[", '[ b = [ File = "last.jdl" ];'),
  );
  await me.submit("a.jdl");
  for (const name of ["in.txt", "last.jdl", "a.jdl", "go"]) me.write(name, "changed");
  await until(() => me.has("seen") && me.read("seen"));
  expect(me.read("seen")).toBe("first");
});

test("killing the driver and the watcher again and again runs each node once, within Max_Running_Nodes", async () => {
  const me = user({}, { sites: [roomy("here")] }), names = Array.from({ length: 10 }, (_, index) => `n${index}`);
  const work = (name) => shell(`echo +${name} >>${me.path("log")}; sleep 0.2; echo -${name} >>${me.path("log")}`);
  const controls = "Max_Running_Nodes = 2; Dependencies = {{n0, {n1, n2, n3}}, {{n1, n2}, n4}}";
  me.write("a.jdl", dag(Object.fromEntries(names.map((name) => [name, work(name)])), controls));
  const id = await me.submit("a.jdl");
  for (let round = 0; round < 12 && !(await me.status(id)).outcome; round++) {
    await sleep(0.1 + round * 0.037);
    [me.driverPid(id), me.watcherPid()].forEach(kill);
  }
  expect((await me.wait(id)).outcome).toBe(SUCCESS);
  const log = me.lines("log");
  expect(log.toSorted()).toEqual(names.flatMap((name) => [`+${name}`, `-${name}`]).sort());
  expect(log.indexOf("+n4")).toBeGreaterThan(Math.max(log.indexOf("-n1"), log.indexOf("-n2")));
  let running = 0;
  for (const line of log) expect(running += line[0] === "+" ? 1 : -1).toBeLessThanOrEqual(2);
});

test("NodesCollocation finds the one site that suits all nodes, or aborts them", async () => {
  const tagged = (name) => roomy(name, `<attribute name="Suits">{${[...name].map((one) => `"${one}"`)}}</attribute>`);
  const needing = (letter) => shell("true", `Requirements = Member("${letter}", other.Suits)`);
  const me = user({
    "fits.jdl": dag({ a: needing("a"), b: needing("b") }, "NodesCollocation = true"),
    "split.jdl": dag({ a: needing("a"), c: needing("c") }, "NodesCollocation = true"),
  }, { sites: ["a", "bc", "ab"].map(tagged) });
  expect((await me.finish("fits.jdl")).nodes.map(({ site }) => site)).toEqual(["ab", "ab"]);
  const split = await me.finish("split.jdl");
  expect(split.reason).toContain("all nodes together");
  expect([split.outcome, outcomes(split)]).toEqual(["Aborted", { a: "Aborted", c: "Aborted" }]);
});

test("parts start with the PreJob's values, and the PostJob reads their states", async () => {
  const script = (text) => `#!/bin/sh\nc=$DROVER_CHKPT\n${text}`;
  const me = user({
    "pre": script("$c set base 10; $c save"),
    "part": script("$c set result $(($($c get base) + $($c current))); $c save"),
    "post": script("$c get result --part 0 >all; $c get result --part 1 >>all"),
    "a.jdl": `JobType = "Partitionable"; JobSteps = 2; Executable = "part"; InputSandbox = "part";
      PreJob = [ Executable = "pre"; InputSandbox = "pre" ];
      PostJob = [ Executable = "post"; InputSandbox = "post"; OutputSandbox = "all" ]`,
  });
  expect((await me.finish("a.jdl")).outcome).toBe(SUCCESS);
  expect(me.lines("out/postjob/all")).toEqual(["10", "11"]);
});

test("--collection submits a folder, and a refusal creates no job", async () => {
  const me = user({
    "cycle.jdl": dag({ a: shell("true"), b: shell("true") }, "Dependencies = {{a, b}, {b, a}}"),
    "site.jdl": dag({ a: shell("true"), b: shell("true", 'SubmitTo = "nowhere"') }),
    "input.jdl": dag({ a: shell("true"), b: shell("true", 'InputSandbox = "none"') }),
    "huge.jdl": shell("true", 'JobType = "Parametric"; Parameters = 2000000000'),
    "good/a.jdl": shell("true"),
    "good/b.jdl": shell("true"),
  });
  for (
    const args of [
      "cycle.jdl",
      "site.jdl",
      "input.jdl",
      "huge.jdl",
      "good",
      "--collection good --workdir w",
      "--collection none",
    ]
  ) {
    expect(await me.drover(["submit", ...args.split(" ")]), args).toMatchObject({ code: 2, stdout: "" });
  }
  expect((await me.drover(["submit", "--collection", "good", "--dry-run"])).stdout).toStartWith("#!/bin/sh");
  expect(me.has(".home/jobs")).toBe(false);
  expect(outcomes(await me.finish("--collection", "good"))).toEqual({ Node_0: SUCCESS, Node_1: SUCCESS });
});

needs(...SLURM, ...SSH)("files pass between sites, and a new driver takes over the jobs in Slurm's queue", async () => {
  const cluster = await rig();
  const sites = [resource("here", "bsh"), resource("away", "slurm", { ssh: "rig" })];
  const me = user({}, { rig: cluster, sites }), far = ["b0", "b1", "b2"];
  const nodes = {
    a: shell("echo one >'a b'", 'SubmitTo = "here"; OutputSandbox = "a b"'),
    ...Object.fromEntries(far.map((name) => [
      name,
      shell(
        `${gate(me.path("go"))}; cp 'a b' ${name}.txt`,
        'SubmitTo = "away"; CpuNumber = 4; InputSandbox = root.nodes.a.OutputSandbox; OutputSandbox = "b?.txt"',
      ),
    ])),
    c: shell(
      "cat b?.txt >all",
      `SubmitTo = "here"; OutputSandbox = "all"; InputSandbox = {${
        far.map((name) => `root.nodes.${name}.OutputSandbox`)
      }}`,
    ),
  };
  me.write("a.jdl", dag(nodes));
  const id = await me.submit("a.jdl"), batchIds = ({ nodes }) => nodes.slice(1, 4).map(({ batchId }) => batchId);
  const queued = await until(async () => batchIds(await me.status(id)).every(Boolean) && me.status(id));
  [me.driverPid(id), me.watcherPid()].forEach(kill);
  me.write("go", "");
  const job = await me.wait(id);
  expect(job.outcome).toBe(SUCCESS);
  expect(batchIds(job)).toEqual(batchIds(queued));
  expect((await cluster.run(["squeue", "-h", "-t", "all", "-o", "%j"])).stdout.split(id).length - 1).toBe(3);
  await me.drover(["output", `${id}.c`, "--dir", "out"]);
  expect(me.lines("out/all")).toEqual(["one", "one", "one"]);
});

needs(...SLURM, ...SSH)("Slurm is asked about a whole collection no more than about one job", async () => {
  const me = user({
    "bin/squeue": '#!/bin/sh\necho >>"$HOME/asked" asked; PATH=${PATH#*:} exec squeue "$@"',
    "a.jdl": shell("true", 'JobType = "Parametric"; Parameters = 16'),
  }, { rig: await rig(), sites: ['<resource name="s"><session type="unix"/><job_manager type="slurm"/></resource>'] });
  const env = { PATH: `${me.path("bin")}:${process.env.PATH}` }, began = Date.now();
  const id = (await me.drover(["submit", "a.jdl"], { env })).stdout.trim();
  expect((await me.drover(["wait", id])).code).toBe(0);
  // Once for the load and once for the jobs in each half minute, which two processes may do at the same moment.
  expect(me.lines("asked").length).toBeWithin(2, 1 + 4 * Math.ceil((Date.now() - began) / 30_000));
});

needs(...SLURM, ...SSH)("cancelling a collection empties Slurm's queue, with no driver alive", async () => {
  const cluster = await rig(), me = user({}, { rig: cluster, sites: [resource("away", "slurm", { ssh: "rig" })] });
  me.write("a.jdl", shell(gate(me.path("never")), 'JobType = "Parametric"; Parameters = 4; CpuNumber = 4'));
  const id = await me.submit("a.jdl");
  await until(async () => (await me.status(id)).nodes.every(({ batchId }) => batchId));
  [me.driverPid(id), me.watcherPid()].forEach(kill);
  const job = await me.json(["cancel", id]);
  expect(new Set([job.state, ...Object.values(outcomes(job))])).toEqual(new Set(["Cancelled"]));
  await until(async () => !(await cluster.run(["squeue", "-h", "-o", "%j"])).stdout.includes(id));
});

test("a job with nodes can be submitted from a rank of any launcher", async () => {
  const me = user({ "a.jdl": dag({ a: shell("true") }) }, { env: { ALPS_APP_PE: "3", PALS_RANKID: "3" } });
  expect((await me.finish("a.jdl")).outcome).toBe(SUCCESS);
});

test("a site's open_jobs_limit caps the nodes that are jobs, and the run keeps a journal of them all", async () => {
  const manager = "<jobs_limit>0</jobs_limit><open_jobs_limit>2</open_jobs_limit>";
  const me = user({}, { sites: [resource("here", "bsh", { manager })] }), held = shell(gate(me.path("go")));
  me.write(
    "a.jdl",
    dag({ first: shell("seq 100000"), a: held, b: held, c: held }, "Dependencies = {{first, {a, b, c}}}"),
  );
  const id = await me.submit("a.jdl");
  const states = async () => Object.values(outcomes(await me.status(id))).sort();
  await until(async () => (await states()).filter((state) => state === "Running").length >= 2);
  expect(await states()).toEqual([SUCCESS, "Running", "Running", "Submitted"]);
  kill(me.driverPid(id));
  me.write("go", "");
  expect((await me.wait(id)).outcome).toBe(SUCCESS);
  await until(() => !me.driverPid(id));
  const run = me.path(`.home/jobs/${id}/run`);
  expect(me.lines(`.home/jobs/${id}/run.rescue`).sort()).toEqual(["DONE a", "DONE b", "DONE c", "DONE first"]);
  expect(await me.json(["status", run])).toMatchObject({ state: "finished", total: 4, done: 4 });
  expect((await me.drover(["logs", run, "first"])).stdout).toContain("99999\n100000\n");
});
