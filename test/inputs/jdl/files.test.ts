import { readdirSync } from "node:fs";
import { expect, test } from "bun:test";
import { scratch, sleep, until } from "../../support/drover.ts";
import { expectFoldersAndBytesToSurvive, user } from "../../sites/jobs/support.ts";

test("folders and names that are not UTF-8 go in and come back, in a run and as a job", async () => {
  await expectFoldersAndBytesToSurvive(user(), "run");
  await expectFoldersAndBytesToSurvive(user(), "submit");
});

test("a node takes a name that is not UTF-8 from its parent", async () => {
  const folder = scratch({
    "make.sh": `#!/bin/sh\necho x >"$(printf 'caf\\351.txt')"`,
    "job.jdl": `Type = "dag"; dependencies = {{a, b}}; nodes = [
      a = [description = [Executable = "make.sh"; InputSandbox = "make.sh"; OutputSandbox = "*.txt"]];
      b = [description = [Executable = "ls"; Arguments = "-b"; InputSandbox = root.nodes.a.description.OutputSandbox]]]`,
  });
  expect(await folder.drover(["run", "job.jdl"])).toMatchObject({ code: 0, stdout: "caf\\351.txt\n" });
});

test("an output that cannot be delivered is kept, also by the next run", async () => {
  const job = `Executable = "sh"; Arguments = "-c 'echo dear >result'"; OutputSandbox = "result"`;
  const folder = scratch({ "job.jdl": job, "out/result/in-the-way": "" });
  const { code, stderr } = await folder.drover(["run", "job.jdl", "--dir", "out"]);
  expect(code).toBe(1);
  const kept = /its folder is kept: \S*(out\/\S+undelivered-\w+)/.exec(stderr)[1];
  await folder.drover(["run", "job.jdl", "--dir", "out", "--skip-rescue"]);
  expect(folder.read(`${kept}/result`)).toBe("dear\n");
  expect(readdirSync(folder.path("out")).sort()).toEqual([".job.jdl.drover", "result"]);
});

/** While this holds a lease on the file, any process that opens it waits. Perl is part of every Debian system. */
const HOLD_FILE = `$SIG{IO} = sub { open W, ">wanted" }; open F, "+<slow" or die; fcntl F, 1024, 1 or die "lease: $!";
  open H, ">held"; select undef, undef, undef, 0.02 until -e "go" or !-e "slow"`;

test("a slow copy holds up no other node, and does not count towards the time limit", async () => {
  const folder = scratch({ slow: "data\n" });
  const wait = `until [ -e ${folder.path("wanted")} ]; do sleep 0.02; done`;
  folder.write(
    "job.jdl",
    `Type = "dag"; dependencies = {{first, second}}; nodes = [
      slow = [description = [Executable = "cat"; Arguments = "slow"; InputSandbox = "slow"; CPUTime = 2]];
      first = [description = [Executable = "sh"; Arguments = "-c '${wait}'"]];
      second = [description = [Executable = "touch"; Arguments = "${folder.path("second")}"]]]`,
  );
  const holder = folder.run(["perl", "-e", HOLD_FILE]);
  await until(() => folder.has("held"));
  const run = folder.drover(["run", "job.jdl", "-j", "2", "--host-cpus", "2"]);
  await until(() => folder.has("second"));
  await sleep(2.1);
  folder.write("go", "");
  expect(await run).toMatchObject({ code: 0, stdout: "data\n" });
  await holder;
});
