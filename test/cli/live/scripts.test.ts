// Tasks that are added to a workflow which builds its own graph: TypeScript and Python.
import { describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { DROVER, until } from "../../support/drover.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { sharedRig } from "../../support/rig.ts";
import { elasticFolder, elasticTest, gates } from "../../engine/elastic/support.ts";
import { awaitFile, inModes, LOCAL, MPICH } from "../../engine/run/modes.ts";
import { PYTHON } from "../../python/support.ts";
import { liveFolder } from "./support.ts";

const rig = sharedRig({});

/** `step(id)` runs `./step id` in the run's folder. */
const flow = (body) =>
  `import { workflow } from "drover";
export default workflow("f", async (g) => {
  const step = (id, more) => g.sh(\`cd \${process.cwd()}; ./step \${id}\`, { id, tries: 1, ...more });
  ${body}
});`;

/** It runs the script ID.sh if there is one. */
const STEP = "#!/bin/sh\necho $1 >$1.started\ntest ! -e $1.sh || . ./$1.sh || exit\necho $1 >>ran\n";
const PAUSE = { "first.sh": awaitFile("go") };

/** Each makes the task `first`, awaits it, and then makes `second`. */
const SCRIPTS = {
  TypeScript: {
    it: test,
    name: "f.ts",
    files: { "f.ts": flow('await step("first"); await step("second");') },
    start: (folder, ...flags) => folder.start(["f.ts", ...flags], [DROVER, "run", "--host-cpus", "2", "-j", "2"]),
    idOf: (_, step) => step,
  },
  Python: {
    it: needs(PYTHON),
    name: "study",
    files: {
      "s.py": `import drover, sys
with drover.Executor(2, name="study", flags=sys.argv[1:]) as ex:
    for step in "first", "second":
        future = ex.command(["./step", step])
        with open(step + ".id", "w") as file: file.write(future.id)
        future.result()
`,
    },
    start: (folder, ...flags) => folder.start(["s.py", ...flags], [PYTHON, "-S"]),
    idOf: (folder, step) => until(() => folder.has(`${step}.id`) && folder.read(`${step}.id`)),
  },
};

for (const [language, { it, name, files, start, idOf }] of Object.entries(SCRIPTS)) {
  const project = async (more = {}) => {
    const folder = liveFolder({ step: STEP, ...files, ...more });
    await folder.drover(["init", "--python"]);
    const command = (verb, ...args) => folder.drover([verb, name, ...args]);
    return { ...folder, command, add: (input) => folder.add(input, name) };
  };

  describe(`a ${language} script`, () => {
    it("takes tasks while it runs, and every command knows them", async () => {
      const folder = await project(PAUSE), run = start(folder, "--keep-open");
      await until(() => folder.has("first.started"));
      const first = await idOf(folder, "first");
      const more = `TASK a ./note\nEDGE ${first} a\nTASK b echo from b\nEDGE a b\nTASK h ./hold\nTASK c true\nEDGE h c`;
      expect(await folder.add(more)).toMatchObject({ code: 0, stderr: `drover: added 4 tasks to ${name}\n` });
      expect((await folder.add(more)).stderr).toContain("it had 4 of these already");
      await folder.whenRunning("h", name);
      expect((await folder.command("logs", "h")).stdout).toBe("first\ntrouble\n");
      expect((await folder.command("cancel", "--task", "h")).code).toBe(0);
      expect(await folder.command("wait", "--task", "c")).toMatchObject({ code: 1, stdout: "c: blocked\n" });
      expect(folder.ran()).toEqual([]);
      folder.write("go", "");
      expect((await folder.command("wait", "--task", "b")).code).toBe(0);
      await until(async () => (await folder.json("status", name)).done === 4);
      expect(await folder.json("status", name)).toMatchObject({ state: "alive", isOpen: true, total: 6, failed: 1 });
      expect((await folder.add(`TASK late ./note\nEDGE ${await idOf(folder, "second")} late`)).code).toBe(0);
      expect((await folder.command("close")).code).toBe(0);
      expect((await run).stdout).toEndWith("from b\n");
      expect(folder.ran()).toEqual(["a", "first", "late", "second"]);
      expect((await folder.command("logs", "b")).stdout).toBe("from b\n");
      expect((await folder.command("status", "--task", "b")).stdout).toContain("echo from b");
      expect((await folder.command("graph")).stdout).toContain(`"${first}" -> "a"`);
      expect((await folder.command("report", "--format", "csv")).stdout).toMatch(/^late,/m);
      expect((await folder.command("report", "--output", "report.html")).code).toBe(0);
    });

    it("keeps them through a kill, takes more between runs, and runs each once", async () => {
      const folder = await project({ "second.sh": awaitFile("go") }), killed = start(folder);
      await until(() => folder.has("second.started"));
      const [first, second] = [await idOf(folder, "first"), await idOf(folder, "second")];
      await folder.add(`TASK a ./note\nEDGE ${first} a\nTASK b ./note\nEDGE ${second} b`);
      await until(() => folder.lines(`${name}.rescue`).includes("DONE a"));
      process.kill(JSON.parse(folder.read(`${name}.owner`)).pid, "SIGKILL");
      await killed;
      expect((await folder.add("TASK c ./note\nEDGE b c")).stderr).toContain("it is not running");
      expect(await folder.json("status", name)).toMatchObject({ total: 5, done: 2 });
      folder.write("go", "");
      expect(await start(folder)).toMatchObject({ code: 0, stderr: expect.not.stringContaining("warning") });
      expect((await folder.add(`TASK d ./note\nEDGE ${second} d`)).code).toBe(0);
      expect((await start(folder)).code).toBe(0);
      expect((await start(folder)).code).toBe(0);
      expect(folder.lines("ran")).toEqual(["first", "a", "second", "b", "c", "d"]);
      expect((await start(folder, "-s")).code).toBe(0);
      expect(await folder.json("status", name)).toMatchObject({ total: 2, done: 2 });
    });

    it("lets its own tasks fan out, and is not ended by close", async () => {
      const fan =
        `printf 'TASK x ./note\\nEDGE %s x' $PMC_TASK | ${DROVER} add -q ${name} - && ${DROVER} close ${name}`;
      const folder = await project({ "first.sh": fan });
      expect((await start(folder)).code).toBe(0);
      expect([folder.lines("ran")[0], folder.ran()]).toEqual(["first", ["first", "second", "x"]]);
    });

    it("lets wait and logs --follow wait for a task that it has yet to make", async () => {
      const folder = await project({ ...PAUSE, "second.sh": "echo spoken" });
      folder.write("go", "");
      await start(folder);
      const second = await idOf(folder, "second");
      rmSync(folder.path("go"));
      const run = start(folder, "-s");
      await until(async () => (await folder.json("status", name)).running === 1);
      const commands = [["wait", "--task", second], ["logs", second, "--follow"], ["wait", "--task", "never"]]
        .map((words) => folder.command(...words));
      await until(() => commands.every((each) => each.stderrSoFar().includes("may yet make that task")));
      expect((await folder.command("wait", "--task", second, "--timeout", "0.1s")).code).toBe(75);
      folder.write("go", "");
      await run;
      expect(await Promise.all(commands)).toMatchObject([{ code: 0 }, { code: 0, stdout: "spoken\n" }, { code: 2 }]);
    });

    it("refuses what is unclear, whether or not it is running", async () => {
      const folder = await project(PAUSE), run = start(folder);
      await until(() => folder.has("first.started"));
      await folder.add("TASK old true");
      const refusals = {
        "EDGE later fine": "stdin:2: EDGE names an unknown task, 'later'; a task can follow only those",
        [`TASK ${await idOf(folder, "first")} true`]: "the workflow makes a task with this id itself",
        [`EDGE fine ${await idOf(folder, "first")}`]: "cannot get another parent",
        "EDGE fine old": "cannot get another parent",
        "TASK old false": "with another command",
        "TASK x --reads a true": "--reads needs the whole graph",
        "TASK x --writes a true": "--writes needs the whole graph",
        "TASK x --group a true": "--group needs the whole graph",
        "echo oops": "a line must start with TASK",
      };
      for (const _ of ["alive", "ended"]) {
        for (const [line, message] of Object.entries(refusals)) {
          expect(await folder.add(`TASK fine ./note\n${line}\n`))
            .toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
        }
        folder.write("go", "");
        await run;
      }
      expect(await folder.json("status", name)).toMatchObject({ total: 3, done: 3 });
    });

    it("runs an added task again after its parent, also if that takes a further run", async () => {
      const folder = await project();
      await start(folder);
      const first = await idOf(folder, "first");
      await folder.add(`TASK a ./step a\nEDGE ${first} a\nTASK b ./note\nEDGE a b`);
      await start(folder);
      folder.write("a.sh", "false");
      await start(folder, "--rerun", first);
      folder.write("a.sh", "true");
      await start(folder);
      await start(folder);
      expect(folder.lines("ran").filter((id) => id !== "second")).toEqual(["first", "a", "b", "first", "a", "b"]);
    });
  });
}

const runFlow = (folder, ...flags) => folder.drover(["run", "f.ts", "--host-cpus", "2", ...flags]);

inModes("nodes that come after added tasks keep their values and states", [LOCAL, MPICH], async (command) => {
  const body = `await step("first");
    const parts = await g.fork("part", [1, 2], (n) => g.sh(\`echo \${n} >n\`).file("n").text());
    return [parts.join(""), g.node("first").state, g.select("failed").length, g.history().at(-1).node.state];`;
  const folder = liveFolder({ step: STEP, "f.ts": flow(body), ...PAUSE });
  await folder.add("TASK early ./note", "f.ts");
  const run = folder.start(["f.ts"], command.toSpliced(command.indexOf(DROVER) + 1, 0, "run"));
  await until(() => folder.has("first.started"));
  expect((await folder.add("TASK big -c 64 true", "f.ts")).stderr).toContain("fits no host");
  await folder.add("TASK bad false\nTASK next ./note\nEDGE first next", "f.ts");
  folder.write("go", "");
  const { code, stdout } = await run;
  expect([code, JSON.parse(stdout)]).toEqual([1, ["1\n2\n", "done", 0, "done"]]);
  expect(folder.ran()).toEqual(["early", "first", "next"]);
});

test("wait and logs --follow may come before the workflow has started", async () => {
  const folder = liveFolder({ step: STEP, "f.ts": flow('await step("first");'), "first.sh": "echo spoken" });
  const commands = [["wait", "f.ts", "--task", "first"], ["logs", "f.ts", "first", "--follow"]]
    .map((words) => folder.drover(words));
  await Bun.sleep(300);
  await runFlow(folder);
  expect(await Promise.all(commands)).toMatchObject([{ code: 0 }, { code: 0, stdout: "spoken\n" }]);
});

test("a node whose id an added task has got first takes another, unless it is among the script's first", async () => {
  const folder = liveFolder({
    step: STEP,
    "f.ts": flow('await step("first"); step("second"); return g.node("second").id;'),
  });
  await folder.add("TASK first false\nTASK second echo added", "f.ts");
  const { code, stdout, stderr } = await runFlow(folder);
  expect([code, stdout]).toEqual([0, "added\nsecond.2\n"]);
  expect(stderr).toContain("leaving out 1 added task whose id the workflow has now (first)");
  expect(stderr).toContain("an added task has the id second, so the workflow's node of that id is second.2");
  expect((await runFlow(folder)).stderr).toContain("3 done (3 earlier)");
});

test("a task waits for a parent that the script has yet to make again, and is left out if it never comes", async () => {
  const folder = liveFolder({ step: STEP, "f.ts": flow('await step("first"); await step("second");') });
  await runFlow(folder);
  await folder.add("TASK a ./note\nEDGE second a\nTASK big -c 64 true\nEDGE second big", "f.ts");
  expect((await runFlow(folder, "--dry-run")).stdout).toMatch(/^a\b/m);
  expect((await folder.drover(["plan", "f.ts", "--nodes", "1", "--host-cpus", "64"])).stdout).toContain("4 tasks");
  folder.write("first.sh", awaitFile("go"));
  const run = runFlow(folder, "--rerun", "first");
  await folder.whenRunning("first", "f.ts");
  expect((await folder.add("TASK b ./note\nEDGE second b\nTASK c ./note\nEDGE a c", "f.ts")).code).toBe(0);
  expect((await folder.drover(["cancel", "f.ts", "--task", "a"])).stdout).toContain("cancelled 1 task");
  expect((await folder.drover(["wait", "f.ts", "--task", "c"])).stdout).toBe("c: blocked\n");
  folder.write("go", "");
  expect((await run).stderr).toMatch(/failed: big.*fits no host/);
  expect(folder.ran()).toEqual(["b", "first", "first", "second"]);
  folder.write("f.ts", flow('await step("first");'));
  expect(await runFlow(folder)).toMatchObject({ code: 0, stderr: expect.stringContaining("left out 4 added tasks") });
  expect(await folder.json("status", "f.ts")).toMatchObject({ total: 1, done: 1 });
});

elasticTest("a TypeScript workflow's added tasks, cancellations and close outlast the coordinator", async () => {
  const body = `const gate = (id, after) => g.sh(\`cd \${process.cwd()}; ./gate \${id}\`, { id, after });
    const [a, x] = [gate("a"), g.sh("true", { id: "x" })], [y] = [gate("y", [a])];
    await x;
    const z = gate("z", [a]);
    await Promise.allSettled([a, y, z]);
    return [a.state, y.state, z.state];`;
  const folder = elasticFolder({ "f.ts": flow(body) }, await rig()), args = ["run", "f.ts", "--keep-open", "-j", "2"];
  const first = folder.join("first", [...args, "--host-cpus", "2"]);
  await until(async () => (await folder.drover(["status", "f.ts", "--task", "z"])).code !== 2 && folder.startsOf("a"));
  const add = (input) => folder.drover(["add", "f.ts", "-"], { input });
  await add(gates(["filler"]));
  const second = folder.join("second", [...args, "--host-cpus", "2"]);
  await add(`${gates(["b", "c", "d"])}EDGE b c\nEDGE b d`);
  expect(await folder.taskOf("second")).toBe("b");
  expect((await folder.drover(["cancel", "f.ts", "--task", "[dyz]"])).stdout).toContain("cancelled 3 tasks");
  await folder.drover(["close", "f.ts"]);
  first.child.kill("SIGKILL");
  await first;
  expect((await add(gates(["e"]))).stderr).not.toContain("not running");
  folder.write("go", "");
  expect(await second).toMatchObject({ code: 1, stdout: '["done","failed","failed"]\n' });
  expect(["b", "c", "d", "e", "y", "z"].map(folder.startsOf)).toEqual([1, 1, 0, 1, 0, 0]);
  expect((await folder.join("third", ["run", "f.ts"])).stdout).toBe('["done","done","done"]\n');
});

needs(PYTHON, NAMESPACES, "ip")(
  "a second script takes over added tasks, and what a command has cancelled",
  async () => {
    const folder = elasticFolder({
      "s.py": `import drover, os
with drover.Executor(1, name="study", elastic=True) as ex:
    a = ex.command(["./gate", "a"])
    by_user, by_script = [ex.command(["./gate", id], after=[a]) for id in "us"]
    if os.environ["WHO"] == "first": by_script.cancel()
    print(a.id, by_user.id, flush=True, file=open("ids", "w"))
print(by_user.cancelled(), by_script.cancelled())`,
    }, await rig());
    await folder.drover(["init", "--python"]);
    const place = await rig(), start = (WHO) => place.run([PYTHON, "-S", "s.py"], { cwd: folder.dir, env: { WHO } });
    const first = start("first");
    const [a, byUser] = (await until(() => folder.startsOf("a") && folder.lines("ids")[0])).split(" ");
    const second = start("second");
    await folder.drover(["add", "study", "-"], { input: `${gates(["b", "c"])}EDGE ${a} c` });
    expect(await folder.taskOf("second")).toBe("b");
    expect((await folder.drover(["cancel", "study", "--task", byUser])).code).toBe(0);
    await folder.drover(["wait", "study", "--task", byUser]);
    process.kill(JSON.parse(folder.read("study.owner")).pid, "SIGKILL");
    await first;
    expect((await folder.drover(["add", "study", "-"], { input: gates(["d"]) })).stderr).not.toContain("not running");
    folder.write("go", "");
    expect(await second).toMatchObject({ code: 0, stdout: "True False\n" });
    expect(["b", "c", "d", "s", "u"].map(folder.startsOf)).toEqual([1, 1, 1, 1, 0]);
  },
);

/** It waits for the file `go` in a command, and takes its flags from the command line. */
const gatedScript = (options = "") =>
  `import drover, sys
with drover.Executor(1, name="study", flags=sys.argv[1:]${options}) as ex:
    ex.command(["./gate", "a"]).result()`;

needs(PYTHON)("status does not say that a script's run waits for close, unless it does", async () => {
  const folder = liveFolder({ ...SCRIPTS.Python.files, step: STEP, ...PAUSE });
  await folder.drover(["init", "--python"]);
  const run = SCRIPTS.Python.start(folder);
  await until(() => folder.has("first.started"));
  expect(await folder.json("status", "study")).toMatchObject({ state: "alive", isOpen: false });
  folder.write("go", "");
  await run;
});

needs(PYTHON, NAMESPACES, "ip")(
  "only a command closes a script's elastic run, and no later script opens it",
  async () => {
    const place = await rig(), folder = elasticFolder({ "s.py": gatedScript(", elastic=True") }, place);
    await folder.drover(["init", "--python"]);
    const start = async (WHO, ...flags) => {
      const run = place.run([PYTHON, "-S", "s.py", ...flags], { cwd: folder.dir, env: { WHO } });
      await folder.taskOf(WHO);
      return { run };
    };
    const isOpen = async () => JSON.parse((await folder.drover(["status", "study", "--json"])).stdout).isOpen;
    const kill = async ({ run }) => {
      process.kill(JSON.parse(folder.read("study.owner")).pid, "SIGKILL");
      await run;
    };
    const first = await start("first", "--keep-open");
    await folder.drover(["close", "study"]);
    await until(async () => !await isOpen());
    await kill(first);
    const second = await start("second", "--keep-open");
    expect(await isOpen()).toBe(false);
    await kill(second);
    const third = await start("third", "--keep-open");
    folder.write("go", "");
    expect((await third.run).code).toBe(0);
  },
);

needs(PYTHON)("an exception in a script ends a run that is kept open", async () => {
  const folder = liveFolder({
    "s.py": `import drover\nwith drover.Executor(1, name="study", flags=["--keep-open"]):\n    1 / 0`,
  });
  await folder.drover(["init", "--python"]);
  expect(await SCRIPTS.Python.start(folder))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("ZeroDivisionError") });
});

test("a program that runs a workflow is told which added task has failed", async () => {
  const folder = liveFolder({
    "main.ts": `import { workflow } from "drover";
await workflow("f", async (g) => await g.sh("cd " + process.cwd() + "; echo TASK bad false | ${DROVER} add f -")).run();`,
  });
  expect(await folder.drover(["run", "main.ts"]))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("the added task bad failed") });
});

test("an added task never starts ahead of a parent that runs only inside other nodes", async () => {
  const body = 'await step("first", { sameProcess: [step("setup")] });';
  const folder = liveFolder({ step: STEP, "f.ts": flow(body), ...PAUSE }), why = "cannot follow setup, which runs only";
  const stopped = runFlow(folder);
  await until(() => folder.has("first.started"));
  expect(await folder.add("TASK a ./note\nEDGE setup a", "f.ts"))
    .toMatchObject({ code: 2, stderr: expect.stringContaining(`stdin:2: task 'a' ${why}`) });
  await folder.drover(["cancel", "f.ts"]);
  await stopped;
  expect((await folder.add("TASK a ./note\nEDGE setup a", "f.ts")).code).toBe(0);
  folder.write("go", "");
  expect(await runFlow(folder)).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });
  expect(folder.ran()).not.toContain("a");
});
