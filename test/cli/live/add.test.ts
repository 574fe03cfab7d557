import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { DROVER, until } from "../../support/drover.ts";
import { inModes, LOCAL, MPICH, numbered } from "../../engine/run/modes.ts";
import { liveFolder } from "./support.ts";

inModes("an open run takes tasks until it is closed, and the views show them", [LOCAL, MPICH], async (command) => {
  const folder = liveFolder({ "w.dag": "TASK old ./note\n" }), run = folder.start(["w.dag", "--keep-open"], command);
  expect(await folder.drover(["wait", "w.dag", "--task", "old"])).toMatchObject({ code: 0, stdout: "old: done\n" });
  const more = "\ufeffTASK b -t 2 sh -c 'echo from b'\r\nedge a b\r\nTASK a ./note\r\nEDGE old a";
  expect(await folder.add(more)).toMatchObject({ code: 0, stdout: "", stderr: "drover: added 2 tasks to w.dag\n" });
  expect((await folder.add(more)).stderr).toContain("added 0 tasks to w.dag; it had 2 of these already");
  expect((await folder.drover(["wait", "w.dag", "--task", "[ab]"])).code).toBe(0);
  expect(await folder.json("status", "w.dag")).toMatchObject({
    state: "alive",
    isOpen: true,
    total: 3,
    done: 3,
    notes: [],
  });
  expect((await folder.drover(["close", "w.dag"])).stdout).toBe("w.dag: closed\n");
  expect(await run).toMatchObject({ code: 0, stdout: "from b\n" });
  expect(folder.ran()).toEqual(["a", "old"]);
  expect(folder.read("w.dag")).toBe("TASK old ./note\n");
  expect(readdirSync(folder.dir).filter((name) => name.startsWith("w.dag.")).sort())
    .toEqual(["w.dag.journal", "w.dag.rescue"]);
  if (command !== LOCAL.command) return;
  expect((await folder.drover(["logs", "w.dag", "b"])).stdout).toBe("from b\n");
  expect((await folder.drover(["graph", "w.dag"])).stdout).toContain('"old" -> "a";');
  expect((await folder.drover(["check", "w.dag"])).stdout).toBe("w.dag: 3 tasks, 2 edges\n");
  expect((await folder.drover(["plan", "w.dag", "--nodes", "1"])).stdout).toContain("3 tasks");
  expect((await folder.drover(["report", "w.dag", "--format", "csv"])).stdout).toMatch(/^b,/m);
});

test("a bad addition adds nothing, and names its lines, whether or not the run is alive", async () => {
  const folder = liveFolder({ "w.dag": "TASK old ./note\nTASK other ./note\n" });
  const refuse = async (lines, message) =>
    expect(await folder.add(`TASK fine ./note\n${lines}\n`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  await refuse("echo oops", "stdin:2: a line must start with TASK, EDGE or #");
  await refuse("TASK x -c many ./note", "stdin:2: task 'x': -c:");
  await refuse("TASK x ./note\nEDGE x fine\nEDGE fine x", "closes a cycle");
  await refuse("EDGE nobody fine", "stdin:2: EDGE names an unknown task, 'nobody'");
  const run = folder.start(["w.dag", "--keep-open"]);
  await until(() => folder.ran().length === 2);
  await refuse("TASK old ./hold", "stdin:2: task 'old': duplicate task");
  await refuse("EDGE fine old", "stdin:2: task 'old' is in the workflow already, so it cannot get another parent");
  await refuse("TASK big -c 64 ./note", "stdin:2: task big fits no host");
  await folder.drover(["close", "w.dag"]);
  expect((await run).stderr).toContain("2 done, 0 failed, 0 blocked of 2 tasks");
});

test("added tasks survive a kill, and keep their order among the file's", async () => {
  const folder = liveFolder({ "w.dag": "TASK a ./hold\nTASK b ./note\nEDGE a b\n" }), run = folder.start(["w.dag"]);
  await until(() => folder.has("a.started"));
  expect((await folder.add("TASK c ./note\nEDGE b c\n")).code).toBe(0);
  run.child.kill("SIGKILL");
  await run;
  expect((await folder.add("TASK d ./note\nEDGE c d\n")).stderr).toContain("it is not running");
  folder.write("go", "");
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 0, stderr: expect.not.stringContaining("warning") });
  expect((await folder.drover(["w.dag"])).stderr).toContain("4 done (4 earlier)");
  expect(folder.lines("ran")).toEqual(["b", "c", "d"]);
});

test("an addition of many megabytes reaches a live run whole", async () => {
  const folder = liveFolder({ "w.dag": "TASK a ./hold\n" });
  folder.start(["w.dag"]);
  await folder.whenRunning("a");
  const more = numbered(50_000, (at) => `TASK t${at} ./sim --seed ${at}\nEDGE ${at > 0 ? `t${at - 1}` : "a"} t${at}`);
  expect(JSON.parse((await folder.add(more, "w.dag", "--json")).stdout)).toEqual({
    added: 50_000,
    known: 0,
    isLive: true,
  });
  expect((await folder.drover(["check", "w.dag"])).stdout).toBe("w.dag: 50,001 tasks, 50,000 edges\n");
});

test("the frames with added tasks are of a version that the first release refuses", async () => {
  const folder = liveFolder({ "w.dag": "" });
  await folder.add("TASK a true\n");
  expect(readFileSync(folder.path("w.dag.journal")).subarray(12, 14)).toEqual(Buffer.of(2, 13));
});

test("a fresh start forgets the added tasks that a run has had, and no others", async () => {
  const folder = liveFolder({ "w.dag": "TASK a ./note\n" });
  await folder.add("TASK b ./note\n");
  await folder.drover(["w.dag"]);
  await folder.add("TASK c ./note\n");
  expect((await folder.drover(["status", "w.dag"])).stdout).toContain("to run the tasks that were added");
  expect((await folder.drover(["w.dag", "-s"])).stderr).toContain("without the 1 task that had been added");
  expect(folder.ran()).toEqual(["a", "a", "b", "c"]);
});

test("an added task gives way to the file, and never keeps the file's tasks from running", async () => {
  const folder = liveFolder({ "w.dag": "TASK gone ./note\n" });
  await folder.add(
    "TASK moved false\nTASK big -c 64 true\nTASK orphan true\nTASK next true\nEDGE gone orphan\nEDGE orphan next",
  );
  folder.write("w.dag", "TASK moved ./note\n");
  const { code, stderr } = await folder.drover(["w.dag", "--host-cpus", "2"]);
  expect(stderr).toContain("leaving out 2 added tasks after a task that the workflow no longer has (orphan, next)");
  expect(stderr).toMatch(/failed: big.*fits no host/);
  expect([code, folder.ran()]).toEqual([1, ["moved"]]);
});

test("added tasks are linked by their files, and trouble with those files costs only them", async () => {
  const folder = liveFolder({ "w.dag": "TASK a --writes a.txt touch a.txt\n" });
  await folder.add("TASK b --reads a.txt --writes b.txt cp a.txt b.txt\nTASK c --reads nowhere true\n");
  expect((await folder.add("TASK d --writes a.txt true\n")).stderr).toContain("stdin:1: task 'd': it writes a.txt");
  expect((await folder.drover(["check", "w.dag", "--json"])).stderr).toContain("nowhere");
  expect((await folder.drover(["w.dag", "--latency-wait", "0s"])).stderr).toContain("2 done, 1 failed");
  folder.write("w.dag", "TASK mine --writes b.txt touch b.txt\n");
  expect((await folder.drover(["w.dag", "--dry-run"])).stderr).toContain(
    "leaving out the added task b: it writes b.txt",
  );
});

test("tasks fan out, also when a retry sends the same addition again", async () => {
  const fan = `#!/bin/sh
printf 'TASK %s.x ./note\\nEDGE %s %s.x\\n' $PMC_TASK $PMC_TASK $PMC_TASK | "${DROVER}" add -q w.dag - || exit
test -e $PMC_TASK.tried || { touch $PMC_TASK.tried; exit 1; }
`;
  const folder = liveFolder({ fan, "w.dag": "TASK a -t 2 ./fan\nTASK b -t 2 ./fan\n" });
  expect(await folder.start(["w.dag"])).toMatchObject({ code: 0, stdout: "" });
  expect(folder.ran()).toEqual(["a.x", "b.x"]);
});

test("additions that race with each other and with a run's start are all kept", async () => {
  const folder = liveFolder({ "w.dag": "" }), ids = ["a", "b", "c", "d", "e"];
  const adding = ids.map((id) => folder.add(`TASK ${id} ./note\n`)), run = folder.start(["w.dag", "--keep-open"]);
  expect((await Promise.all(adding)).map(({ code }) => code)).toEqual(ids.map(() => 0));
  await until(() => folder.ran().length === ids.length);
  await folder.drover(["close", "w.dag"]);
  expect([(await run).code, folder.ran()]).toEqual([0, ids]);
});

test("lists, sweeps and JDL take tasks too", async () => {
  const folder = liveFolder({
    "list.txt": "echo one\n",
    "j.jdl": 'Executable = "/bin/true";\n',
  });
  expect(await folder.add("echo one\n# note\necho two\n", "list.txt", "--json")).toMatchObject({ code: 0 });
  expect((await folder.drover(["run", "list.txt", "--keep-order"])).stdout).toBe("one\ntwo\n");
  expect((await folder.drover(["logs", "list.txt", "echo two"])).stdout).toBe("two\n");
  const sweep = ["sweep", "--name", "s", "--range", "i=1..1", "--", "echo", "{i}"];
  await folder.drover(sweep);
  await folder.add("echo extra\n", "s");
  expect((await folder.drover(sweep)).stdout).toBe("extra\n");
  expect((await folder.drover(["logs", "s", "--all", "--format", "csv"])).stdout).toContain("extra");
  await folder.add("TASK extra ./note\n", "j.jdl");
  expect([(await folder.drover(["run", "j.jdl"])).code, folder.ran()]).toEqual([0, ["extra"]]);
});

test("DAGMan takes tasks that follow its nodes, while it runs and between runs", async () => {
  const folder = liveFolder({
    "w.dag": "JOB a hold.sub\nJOB b two.sub\nPARENT a CHILD b\nFINAL z two.sub\n",
    "hold.sub": "executable = hold\nqueue\n",
    "two.sub": "executable = /bin/true\nqueue 2\n",
  });
  const run = folder.start(["w.dag", "--keep-open"]);
  await until(() => folder.has("a.started"));
  expect((await folder.add("TASK c ./note\nEDGE b c\n")).code).toBe(0);
  expect((await folder.add("TASK b+0 ./note\n")).stderr).toContain("is kept for a part of the task b");
  folder.write("go", "");
  await folder.drover(["close", "w.dag"]);
  expect((await run).code).toBe(0);
  expect((await folder.add("TASK d ./note\nEDGE b+0 d\n")).stderr).toContain("only a part of a task; follow b");
  expect((await folder.add("TASK d ./note\nEDGE z d\n")).code).toBe(0);
  expect((await folder.drover(["w.dag"])).code).toBe(0);
  expect(folder.lines("ran")).toEqual(["c", "d"]);
});

test("a link stands for the live run of its file in every command, and otherwise has runs of its own", async () => {
  const folder = liveFolder({ "w.dag": "TASK a ./hold\n" }), run = folder.start(["w.dag", "--keep-open", "-j", "2"]);
  mkdirSync(folder.path("sub"));
  symlinkSync("w.dag", folder.path("near.dag"));
  symlinkSync("../near.dag", folder.path("sub/far.dag"));
  await folder.whenRunning("a", "sub/far.dag");
  expect((await folder.drover(["near.dag"])).stderr).toContain("already locked");
  expect((await folder.add("TASK b ./note\n", "sub/far.dag")).stderr).toBe("drover: added 1 task to w.dag\n");
  const waiting = folder.drover(["wait", "near.dag", "--task", "a"]);
  expect((await folder.drover(["wait", "near.dag", "--task", "b"])).code).toBe(0);
  expect((await folder.drover(["logs", "near.dag", "a"])).stdout).toContain("first");
  expect((await folder.drover(["close", "near.dag"])).stdout).toBe("w.dag: closed\n");
  expect((await folder.drover(["cancel", "near.dag", "--task", "a"])).code).toBe(0);
  expect([(await run).code, (await waiting).stdout]).toEqual([1, expect.stringContaining("a: failed")]);
  expect((await folder.add("TASK c ./note\n", "near.dag")).stderr).toContain("runs of w.dag will not have these tasks");
  folder.write("go", "");
  await folder.drover(["near.dag"]);
  expect(folder.lines("ran")).toEqual(["b", "c"]);
});

test("a folder of requests that more users may write to than the run's own folder is ignored", async () => {
  const folder = liveFolder({ "w.dag": "TASK a ./hold\n" });
  mkdirSync(folder.path("w.dag.requests"));
  chmodSync(folder.path("w.dag.requests"), 0o777);
  const run = folder.start(["w.dag"]);
  await until(() => run.stderrSoFar().includes("cannot take requests from w.dag.requests: more users may write"));
  expect(await folder.add("TASK b ./note\n")).toMatchObject({ code: 1, stderr: expect.stringContaining("remove it") });
  folder.write("go", "");
  expect((await run).stderr).toContain("of 1 task");
});

test("the summary tells of edits to the file, but not of saving it unchanged", async () => {
  const folder = liveFolder({
    "w.dag": "TASK a sh -c 'echo TASK b true >>w.dag'\n",
    "same.dag": "TASK a touch -d tomorrow same.dag\n",
  });
  expect((await folder.drover(["w.dag"])).stderr).toContain(
    "w.dag was edited during the run, and those edits were not run",
  );
  expect((await folder.drover(["same.dag"])).stderr).not.toContain("edited");
});
