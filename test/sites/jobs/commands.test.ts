import { cpSync, lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { ROOT, until } from "../../support/drover.ts";
import { expectAwkwardTextToSurvive, gate, resource, states, STEPS_JOB, stepsJdl, user } from "./support.ts";

const shell = (script, more = "") => `Executable = "/bin/sh"; Arguments = "-c '${script}'"; ${more}`;

test("the first job needs no set-up, and goes through JDL's states", async () => {
  const me = user({
    "in.txt": "sent\n",
    "job.sh": 'cat; echo "$1 $GREETING $DROVER_JOB_ID"; echo oops >&2; mkdir a b; echo 1 >a/x; echo 2 >b/x',
    "a.jdl": `Executable = "job.sh"; Arguments = "'two words'"; InputSandbox = {"job.sh", "in.txt"}; JobName = "first";
      StdInput = "in.txt"; StdOutput = "o"; OutputSandbox = {"o", "*/x", "absent"}; Environment = {"GREETING=hi$NONE"};`,
  }, { sites: null });
  const id = await me.submit("a.jdl", "--id-file", "ids");
  me.write("in.txt", "edited later");
  expect((await me.drover(["wait", "--id-file", "ids"])).code).toBe(0);
  const { stdout } = await me.drover(["output", id]);
  expect(me.read(`${id}/o`)).toBe(`sent\ntwo words hi ${id}\n`);
  expect([me.read(`${id}/a/x`), me.read(`${id}/b/x`)]).toEqual(["1\n", "2\n"]);
  expect(stdout).toContain("oops");
  expect(stdout).toContain("the output absent is missing");
  const status = await me.status(id);
  expect(states(status)).toEqual([
    "Submitted",
    "Waiting",
    "Ready",
    "Scheduled",
    "Running",
    "Done (Success)",
    "Cleared",
  ]);
  expect(status).toMatchObject({ outcome: "Done (Success)", exitCode: 0, site: "local" });
  expect((await me.drover(["status"])).stdout).toMatch(new RegExp(`${id} +first +Cleared, was Done \\(Success\\)`));
  expect((await me.drover(["cancel", id])).stderr).toContain("has already finished");
  expect((await me.drover(["output", id, "--dir", "again"])).code).toBe(0);
  expect(me.has("again/o")).toBe(true);
});

test("names and arguments reach the job unchanged", () => expectAwkwardTextToSurvive(user()));

test("an exit code is the result, and never a reason to retry", async () => {
  const me = user({ "a.jdl": shell("exit 3", "RetryCount = 2"), "b.jdl": shell("kill -SEGV $$") });
  const ids = await Promise.all([me.submit("a.jdl"), me.submit("b.jdl")]);
  const { code, stdout } = await me.drover(["wait", ...ids, "--json"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject([
    { state: "Done (Exit Code !=0)", exitCode: 3, attempts: 1 },
    { state: "Done (Exit Code !=0)", exitCode: 139 },
  ]);
});

test.each([
  ['Prologue = "/bin/false"; ShallowRetryCount = 1; RetryCount = 5', 2, "Prologue exited with code 1"],
  ['Prologue = "/bin/false"; ShallowRetryCount = -1', 1, "Prologue"],
  ['Epilogue = "/bin/false"; RetryCount = 1', 2, "Epilogue exited with code 1"],
  ['Executable = "no-such-program"; ShallowRetryCount = 0', 1, "no-such-program was not found"],
  ["Requirements = other.GlueCEInfoTotalCPUs > 100000", 0, "no compatible resources"],
  ["Requirements = other.GlueCEStateFreeCPUs > 100000; ExpiryTime = time() + 2", 0, "ExpiryTime"],
])("%s is aborted after %d attempts", async (more, attempts, reason) => {
  const me = user({ "a.jdl": `Executable = "/bin/true"; ${more}` });
  const status = await me.wait(await me.submit("a.jdl"));
  expect(status).toMatchObject({ state: "Aborted", attempts });
  expect(status.reason).toContain(reason);
});

test("a retry goes to a site that was not tried", async () => {
  const broken = resource("broken", "bsh", { manager: "<init_job_cmd>false</init_job_cmd>" });
  const me = user({ "a.jdl": 'Executable = "true"' }, { sites: [broken, resource("sound", "bsh")] });
  expect(await me.finish("a.jdl")).toMatchObject({ outcome: "Done (Success)", site: "sound", attempts: 2 });
});

test("a running job gives partial output, and cancel ends all its processes", async () => {
  const me = user();
  const script = `echo early >log; setsid sh -c 'trap "" TERM; echo $$ >${me.path("pid")}; ${
    gate(me.path("never"))
  }' & wait`;
  const id = await me.submit("--output", "log", "--", "sh", "-c", script);
  const pid = Number(await until(() => me.lines("pid")[0]));
  expect((await me.drover(["wait", id, "--timeout", "0.1s"])).code).toBe(75);
  expect(await me.drover(["output", id])).toMatchObject({ code: 2, stderr: expect.stringContaining("--partial") });
  await me.drover(["output", id, "--partial", "--dir", "part"]);
  expect(me.read("part/log")).toBe("early\n");
  expect((await me.drover(["cancel", id])).code).toBe(0);
  expect(liveProcess(pid)).toBeUndefined();
  await me.drover(["output", id]);
  expect(me.read(`${id}/log`)).toBe("early\n");
  expect((await me.status(id)).state).toBe("Cancelled");
});

test("a shell site enforces the time limit", async () => {
  const me = user();
  const job = await me.finish("--time", "1s", "--", "sh", "-c", gate(me.path("never")));
  expect(job).toMatchObject({ outcome: "Aborted", reason: "it reached its time limit" });
});

test("jobs beyond jobs_limit wait, and start with no command running", async () => {
  const me = user({}, { sites: [resource("one", "bsh", { manager: "<jobs_limit>1</jobs_limit>" })] });
  await me.submit("--", "sh", "-c", gate(me.path("go")));
  const [second, third] = [
    await me.submit("--", "touch", me.path("second")),
    await me.submit("--", "touch", me.path("third")),
  ];
  expect(await me.status(third)).toMatchObject({ state: "Ready", reason: expect.stringContaining("jobs_limit") });
  expect(await me.json(["cancel", second])).toMatchObject({ state: "Cancelled" });
  me.write("go", "");
  await until(() => me.has("third"));
  expect(me.has("second")).toBe(false);
});

test("Requirements and Rank choose the site, and list-match tells why", async () => {
  const site = (name, speed) =>
    resource(name, "bsh", { more: `<attribute name="Speed">${speed}</attribute><tags>${name}-1.0</tags>` });
  const me = user({
    "a.jdl": 'Executable = "/bin/true"; Requirements = other.Speed > 1; Rank = other.Speed',
    "old.jdl": 'Executable = "/bin/true"; Requirements = true && other.GlueCEUniqueID == "ce.grid.example:2119/pbs"',
  }, { sites: [site("slow", 1), site("fair", 2), site("fast", 3)] });
  expect((await me.drover(["list-match", "a.jdl", "--rank"])).stdout).toMatch(/^fast .* 3\nfair .* 2\n$/);
  const none = await me.drover(["list-match", "old.jdl"]);
  expect(none).toMatchObject({ code: 1, stdout: "" });
  expect(none.stderr).toMatch(/slow .*other.GlueCEUniqueID == .* is false/);
  expect((await me.finish("a.jdl")).site).toBe("fast");
  expect((await me.finish("a.jdl", "--site", "slow")).site).toBe("slow");
  expect((await me.finish("old.jdl", "--ignore-requirements")).outcome).toBe("Done (Success)");
  const expression = 'Member("fair-1.0", other.RunTimeEnvironment) ? -Speed : 0';
  expect(await me.json(["eval", expression, "--site", "fair"])).toEqual({ type: "integer", value: -2 });
  expect(await me.drover(["eval", "-1 / 0"])).toMatchObject({ code: 0, stdout: "error\n" });
});

test.each([
  ['Requirements = RegExp("grid.example", other.GlueCEUniqueID)', true],
  ['Site = "LCG.Example.org"', true],
  ['Tags = "MultiProcessor"; Parameters = 2', true],
  ["Requirements = false; CpuNumber = 100000", false],
])("submit names --ignore-requirements where it would help: %s", async (more, helps) => {
  const { stderr } = await user({ "a.jdl": `Executable = "/bin/true"; ${more}` }).drover(["submit", "a.jdl"]);
  expect(stderr).toContain("no compatible resources");
  expect(stderr.includes("--ignore-requirements")).toBe(helps);
});

test.each(["Executable", "Prologue", "Epilogue"])(
  "a script saved with CRLF is named as the cause: %s",
  async (role) => {
    const me = user({
      "a.jdl": `Executable = "/bin/true"; ${role} = "s.sh"; InputSandbox = "s.sh"; ShallowRetryCount = 0`,
      "s.sh": `#!${role === "Prologue" ? "/usr/bin/env sh" : "/bin/sh"}\r\ntrue\r\n`,
    });
    expect((await me.finish("a.jdl")).reason).toMatch(new RegExp(`^${role} s.sh .*CRLF`));
  },
);

test.each([
  ["--cpus 100000 -- true", "TotalCPUs >= 100000"],
  ["--gpus-per-node 99 a.jdl", "GPUsPerHost >= 99"],
  ["--gpus-per-node 99 a.dag", "GPUsPerHost >= 99"],
  ["a.jdl", undefined],
])("a named site that is too small gets a warning: %s", async (args, lack) => {
  const me = user({ "a.jdl": 'Executable = "/bin/true"', "a.dag": "TASK a true" });
  const { stderr } = await me.drover(["submit", "--site", "here", "--dry-run", ...args.split(" ")]);
  expect(stderr).toEqual(lack ? expect.stringMatching(new RegExp(`may be too small .*${lack}`)) : "");
});

test("what is refused makes no job", async () => {
  const me = user({
    "syntax.jdl": 'Executable = "a"\nArguments = "b"',
    "input.jdl": 'Executable = "a"; InputSandbox = "a"',
    "fine.jdl": 'Executable = "/bin/true"',
    "grid.jdl": 'Executable = "/bin/true"; SubmitTo = "ce.grid.example:2119/pbs"',
    "cycle.dag": "TASK a true\nEDGE a b",
    "fine.dag": "TASK a true",
    "job.txt": 'Executable = "a";\nInputSandbox = "a";',
    "script.sh": "#!/bin/sh\ncd data\nrm *",
  });
  for (
    const [args, message] of [
      ["syntax.jdl", "syntax.jdl:2:1:"],
      ["input.jdl", "input.jdl:1:"],
      ["cycle.dag", "cycle.dag:2"],
      ["job.txt", "job.txt:2:"],
      ["script.sh", "drover submit -- ./script.sh"],
      ["hostname", "drover submit -- hostname"],
      ["fine.jdl --site nowhere", "there is no site"],
      ["grid.jdl", "--ignore-requirements"],
      ["-o ids fine.jdl", "write --id-file"],
      ["-r here fine.jdl", "write --site"],
      ["-a fine.jdl", "leave it out"],
      ["fine.jdl --until-done", "--until-done is not for a JDL file"],
      ["fine.jdl --id-file no/folder", "cannot write no/folder"],
      ["--tries 2 -- true", "--tries is for a workflow"],
      ["--output ../up -- true", ".."],
      ["fine.dag --time 90", "not a duration"],
      ["fine.dag --nodes 2", "no compatible resources"],
      ["fine.dag --nodes 2 --site here", "no scheduler"],
    ]
  ) {
    const { code, stdout, stderr } = await me.drover(["submit", ...args.split(" ")]);
    expect({ args, code, stdout, stderr }).toEqual({
      args,
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  }
  expect(await me.json(["status"])).toEqual([]);
  expect((await me.drover(["wait", "job-0123456789"])).stderr).toContain("there is no job");
});

test("links that a job leaves, or that lie in the output folder, lead nothing outside it", async () => {
  const me = user({ "outside/keep": "mine" });
  mkdirSync(me.path("out"));
  symlinkSync(me.path("outside/keep"), me.path("out/plain"));
  const script = `echo new >plain; ln -s /nowhere dangling; ln -s plain link; mkfifo pipe; mkdir d; ln -s /nowhere d/x`;
  await me.finish("--output", "*", "--", "sh", "-c", script);
  expect([me.read("outside/keep"), me.read("out/plain"), me.read("out/link")]).toEqual(["mine", "new\n", "new\n"]);
  const entries = readdirSync(me.path("out"), { recursive: true, withFileTypes: true });
  expect(entries.filter((entry) => !entry.isFile() && !entry.isDirectory())).toEqual([]);
});

test("only its owner can enter the store", async () => {
  const me = user({}, { sites: null });
  await me.finish("--", "false");
  for (const name of ["", ...readdirSync(me.path(".home"))]) {
    expect([name, lstatSync(me.path(`.home/${name}`)).mode & 0o077]).toEqual([name, 0]);
  }
});

test("a Checkpointable job goes on from its last saved step under --chkpt", async () => {
  const me = user(STEPS_JOB);
  me.write("a.jdl", stepsJdl(me.dir, `touch ${me.path("stuck")}; sleep 100`));
  const id = await me.submit("a.jdl");
  await until(() => me.has("stuck"));
  expect((await me.drover(["status", "--chkpt", id])).stdout).toContain("CurrentStep = 1");
  await me.drover(["cancel", id]);
  me.write("state", (await me.drover(["status", "--chkpt", id])).stdout);
  const second = await me.finish("a.jdl", "--chkpt", "state");
  expect([me.lines("ran"), me.lines("out/finished")]).toEqual([["a", "b", "b", "c"], ["a", "b", "c"]]);
  expect((await me.json(["status", "--chkpt", second.id, "--back", "1"])).currentStep).toBe(2);
});

test("a workflow goes on in further jobs while it makes progress, and no longer", async () => {
  const me = user();
  const stalls = (name) => `TASK ${name} sh -c "mkdir ${name}.tried && exec sleep 100; echo ${name} >>ran"`;
  me.write("w.dag", `TASK a sh -c "echo a >>ran"\n${stalls("b")}\nTASK c sleep 100\nEDGE a b\nEDGE b c\n`);
  const job = await me.finish("w.dag", "--time", "1.5s", "--until-done", "--skip-rescue", "--summary", "counts.json");
  expect(job).toMatchObject({ exitCode: 75, attempts: 3, reason: expect.stringContaining("without progress") });
  expect(me.lines("ran")).toEqual(["a", "b"]);
  expect(JSON.parse(me.read("counts.json")).done).toBe(2);
});

test("with no scheduler in sight, a dry run for several nodes is written for Slurm", async () => {
  const me = user({ "w.dag": "TASK a true" });
  const { stdout, stderr } = await me.drover(["submit", "w.dag", "--nodes", "4", "--mpi-type", "pmix", "--dry-run"]);
  expect(stdout).toMatch(/#SBATCH --nodes=4\n[^]*\nsrun -K --mpi=pmix /);
  expect(stderr).toContain("warning: no compatible resources");
});

test("a store of format 1 can be read", async () => {
  const me = user();
  cpSync(join(ROOT, "test/fixtures/job-store-v1"), me.path(".home"), { recursive: true });
  const [job] = await me.json(["status"]);
  expect(job).toMatchObject({ name: "hello", state: "Done (Exit Code !=0)", exitCode: 3 });
  await me.drover(["output", job.id, "--dir", "out"]);
  expect(me.read("out/result.txt")).toBe("42\n");
  me.write(`.home/jobs/${job.id}/job.json`, '{"version": 2}');
  expect((await me.drover(["status", job.id])).stderr).toContain("newer drover");
});

test("the examples in the manual run", async () => {
  const me = user({}, { env: { PATH: `${ROOT}/dist:${process.env.PATH}` } });
  const examples = readFileSync(join(ROOT, "docs/jobs.md"), "utf8").matchAll(/```sh\n([^]*?)```/g), printed = [];
  for (const [, example] of examples) printed.push((await me.run(["sh", "-ec", example])).stdout);
  expect(printed).toEqual([
    expect.stringMatching(/\n3\n$/),
    expect.stringMatching(/tasks done\na\nb\nc\n$/),
    expect.stringMatching(/\n4\n9\n$/),
  ]);
});
