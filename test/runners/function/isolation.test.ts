import { expect, test } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { flow } from "../../inputs/flow/support.ts";
import { DROVER, until } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

const TOP = `import { spawn } from "node:child_process"; import { dlopen } from "bun:ffi";
  const sleeper = () => mark(spawn("sleep", ["300"]).pid);`;
const TASKS = `hang() { sleeper(); for (;;); }, fine: () => "fine",
  crash() { sleeper(); dlopen("libc.so.6", { strlen: { args: ["usize"], returns: "int" } }).symbols.strlen(8); }`;
const allEnded = (folder) => until(() => folder.marks().every((pid) => !liveProcess(Number(pid))));

for (const [where, it, launcher] of [["here", test, []], ["on a rank", needs("mpiexec.mpich"), mpich(2)]]) {
  it(`a native crash or a stop costs one call ${where}, and ends the processes that it started`, async () => {
    const folder = flow(
      TASKS,
      `const crashed = await g.call(t.crash, [], { id: "crash", tries: 1 }).then(null, (error) => error.message);
       const hang = g.call(t.hang, [], { id: "hang", tries: 1 });
       const pids = () => fs.readFileSync("marks", "utf8").trim().split("\\n");
       while (pids().length < 2) await pause();
       hang.stop();
       await hang.then(null, () => {});
       const state = (pid) => { try { return fs.readFileSync("/proc/" + pid + "/stat", "utf8"); } catch { return ""; } };
       while (pids().some((pid) => /\\) [^Z]/.test(state(pid)))) await pause();
       return [crashed, await g.call(t.fine, [])];`,
      { top: TOP },
    );
    const { stdout, stderr } = await folder.run([...launcher, DROVER, "run", "flow.ts"]);
    expect(JSON.parse(stdout), stderr).toEqual([expect.stringMatching(/crash failed: .*its process crashed/), "fine"]);
  });
}

test("a timeout ends a function's processes, and so does the death of drover", async () => {
  const timed = flow(TASKS, `await g.call(t.hang, [], { tries: 1, timeout: "1s" });`, { top: TOP });
  expect((await timed.go()).stderr).toContain("timed out after 1s");
  expect(timed.marks()).toHaveLength(1);
  await allEnded(timed);

  const killed = flow(TASKS, `await g.call(t.hang, []);`, { top: TOP });
  const run = killed.go();
  await until(() => killed.marks().length > 0);
  run.child.kill("SIGKILL");
  await allEnded(killed);
});

test("functions share a process, off its main thread, and see the variables that the workflow set", async () => {
  const folder = flow(
    `look: () => [process.pid, isMainThread, process.env.SET_BY_BODY]`,
    `process.env.SET_BY_BODY = "yes"; return [await g.call(t.look, []), await g.call(t.look, [])];`,
    { top: `import { isMainThread } from "node:worker_threads";` },
  );
  const [first, second] = await folder.result("-j", "1");
  expect(first).toEqual([second[0], false, "yes"]);
});
