// The job API, and the runner that workflows share, each in a program of its own.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { expect, test } from "bun:test";
import { ROOT, until } from "../../support/drover.ts";
import { gate, resource, user } from "./support.ts";

const API = JSON.stringify(join(ROOT, "src/sites/jobs/lazy-api.ts"));

/** Gives what `body` returns. */
async function script(me, body) {
  me.write(
    "script.ts",
    `import * as drover from ${API};
    const site = await drover.openResource("here");
    console.log(JSON.stringify(await (async () => { ${body} })() ?? null));`,
  );
  const { stdout, stderr } = await me.run([process.execPath, "script.ts"]);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

test("the example in the manual runs", async () => {
  const me = user({ "book.txt": "one two\n" }, { sites: [resource("big", "bsh")] });
  const [, example] = /```ts\n([^]*?)```/.exec(readFileSync(join(ROOT, "docs/job-api.md"), "utf8"));
  me.write("example.ts", example.replace('"drover"', API));
  expect(await me.run([process.execPath, "example.ts"])).toMatchObject({ code: 0, stdout: "Done (Success)\n" });
  expect(me.read("results/count.txt")).toBe("2\n");
});

test("a detached job is restored by another process, and the commands see it too", async () => {
  const me = user({ "a.in": "a\r\n", "b.in": "b\n" });
  const before = await script(
    me,
    `
    const job = await site.submit({
      id: "mine-1",
      command: ${JSON.stringify(`cat in/* >early; ${gate(me.path("go"))}; cat late; echo "$WORD" >&2`)},
      env: { WORD: "it's $HOME" },
      inputs: [{ from: "*.in", to: "in", text: true }, { from: "absent", optional: true }],
      outputs: [{ from: "STDOUT", to: "o" }, "STDERR", "early"],
    });
    job.detach();
    return [site.list().length, (await job.wait({ timeout: 0 })).outcome];`,
  );
  expect(before).toEqual([0, null]);
  expect((await me.json(["status"]))[0].id).toBe("mine-1");
  const after = await script(
    me,
    `
    const job = await site.restore("mine-1");
    await job.fetch({ partial: true, dir: "part", outputs: ["absent"] });
    await job.put({ from: "b.in", to: "late" });
    await site.run("touch go");
    const [{ outcome }] = await site.fetchAll("mine-", { dir: "out" });
    const missing = await job.get("absent").catch((error) => error.message);
    const isSame = (await site.restoreAll("mine-"))[0] === job;
    await site.clearAll();
    return [outcome, missing, isSame, await site.restore("mine-1") ?? null];`,
  );
  expect(after).toEqual(["Done (Success)", "cannot copy absent: there is no such file", true, null]);
  expect(["o", "stderr", "early"].map((name) => me.read(`out/${name}`))).toEqual(["b\n", "it's $HOME\n", "a\nb\n"]);
  expect((await me.run(["ls", ".gmJobManager"])).stdout).toBe("");
});

test("a job with nodes, and an Interactive one, work through the library", async () => {
  const me = user({
    "talk.jdl": 'JobType = "Interactive"; Executable = "/bin/sh"; Arguments = "-c \'cat; exit 4\'"',
  });
  const result = await script(
    me,
    `const file = ${JSON.stringify(join(ROOT, "examples/jdl/dag.jdl"))};
    const job = await drover.submitJdl(file), last = await drover.restoreJob(job.nodes().get("unique").id);
    await last.fetch({ dir: "one" });
    const refusal = await last.clear().catch((error) => error.message);
    const { outcome, nodes } = await job.fetch({ dir: "all" });
    await job.clear();
    const talk = await drover.submitJdl("talk.jdl");
    const left = await talk.attach({ signal: AbortSignal.abort() }), ended = await talk.attach();
    return {
      outcome, refusal, nodes: nodes.map(({ node }) => node), isGone: !await drover.restoreJob(last.id),
      matched: (await drover.listMatch(file)).map(({ node }) => node), codes: [left.exitCode, ended.exitCode],
    };`,
  );
  expect(result).toEqual({
    outcome: "Done (Success)",
    refusal: expect.stringContaining("is a node"),
    nodes: ["sort", "unique"],
    isGone: true,
    matched: ["sort", "unique"],
    codes: [null, 4],
  });
  expect(me.read("one/unique.txt")).toBe(me.read("all/unique/unique.txt"));
});

test("a job takes over its forerunner's folder, and copies can stay on the site", async () => {
  const me = user({ "kept/seed": "1\n", "sent": "2\n" }, {
    sites: [resource("here", "bsh", { session: "<rem_perm_dir>~/kept</rem_perm_dir>" })],
  });
  const result = await script(
    me,
    `
    const first = await site.submit({ inputs: [{ from: "$PERM_STORAGE/seed", remote: true }, { from: "sent", move: true }] });
    const outputs = [{ from: "both", to: "$PERM_STORAGE/new/", remote: true, move: true }];
    const second = await site.submit({ command: ["sh", "-c", "cat seed sent >both; exit 5"], forerunner: first, outputs });
    await second.fetch();
    return [await site.waitAll().catch((error) => error.message.replace(second.id, "ID")), await second.state()];`,
  );
  expect(result).toEqual(["ID is Done (Exit Code !=0)", "Cleared"]);
  expect([me.read("kept/new/both"), me.has("sent")]).toEqual(["1\n2\n", true]);
});

test("JDL files and sites described in code work through the library", async () => {
  const me = user({ "a.jdl": 'Executable = "/bin/echo"; Arguments = "hi"; StdOutput = "o"; OutputSandbox = "o"' });
  const result = await script(
    me,
    `
    const own = { name: "own", session: { type: "unix" }, manager: { type: "bsh", waitDelay: 0.1 } };
    await drover.saveResources("r.xml", [own]);
    const job = await drover.submitJdl("a.jdl", { resources: "r.xml" });
    await (await drover.restoreJob(job.id)).fetch({ dir: "out" });
    const long = await (await drover.openResource(own)).submit({ command: "sleep 100" });
    await long.stop();
    const mpi = await site.submit({ command: "true", mpi: true }).catch((error) => error.message);
    return [(await drover.listMatch("a.jdl", { resources: "r.xml" }))[0].site, long.lastState, mpi];`,
  );
  expect(result).toEqual(["own", "Cancelled", expect.stringContaining("no MPI jobs")]);
  expect(me.read("out/o")).toBe("hi\n");
});

/** Runs w.dag with every task as a job. */
const RUN_ON_SITES = `
import { loadDag } from "${ROOT}/src/inputs/dag/dag.ts";
import { planCommand } from "${ROOT}/src/languages/jdl/load.ts";
import { nodeJobId } from "${ROOT}/src/sites/jobs/ids.ts";
import { siteRunner } from "${ROOT}/src/runners/site.ts";
import { DEFAULT_OPTIONS } from "${ROOT}/src/engine/run/options.ts";
import { runWorkflow } from "${ROOT}/src/api/run.ts";
import { exitCodeOf } from "${ROOT}/src/engine/run/exit-code.ts";
import { runnersWith } from "${ROOT}/src/runners/registry.ts";
import { loadResources } from "${ROOT}/src/sites/catalog.ts";
const resources = await loadResources();
const job = siteRunner({
  idOf: ({ id }) => nodeJobId("w", id),
  describe: ({ argv }) => ({ spec: { description: planCommand(argv).node(0), resources } }),
});
const load = (defaults) => {
  const dag = loadDag("w.dag", defaults);
  return { graph: dag.graph, spec: (task) => ({ ...dag.spec(task), runner: "job" }) };
};
const frontEnd = { name: "w.dag", source: { kind: "dag", path: "w.dag" }, load, runners: runnersWith({ job }) };
process.exit(exitCodeOf(await runWorkflow(frontEnd, DEFAULT_OPTIONS)));`;

test("a run that is killed or stopped re-attaches to its jobs, and a timeout cancels one", async () => {
  const me = user({ "run.ts": RUN_ON_SITES });
  me.write(
    "w.dag",
    `TASK a sh -c "echo a >>${me.path("ran")}; ${gate(me.path("go"))}; echo said"
TASK b --timeout 1s sleep 100\nEDGE a b`,
  );
  const killed = me.run([process.execPath, "run.ts"]);
  await until(() => me.has("ran"));
  killed.child.kill("SIGKILL");
  await killed;
  const journal = me.read("w.dag.journal"), stopped = me.run([process.execPath, "run.ts"]);
  await until(() => me.read("w.dag.journal") !== journal);
  stopped.child.kill("SIGTERM");
  expect((await stopped).code).toBe(75);
  me.write("go", "");
  expect(await me.run([process.execPath, "run.ts"])).toMatchObject({ code: 1, stdout: "said\n" });
  expect(me.lines("ran")).toEqual(["a"]);
  expect((await me.wait("w.b")).state).toBe("Cancelled");
});
