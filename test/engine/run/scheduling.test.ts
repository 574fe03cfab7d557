import { expect, test } from "bun:test";
import { scratch } from "../../support/drover.ts";
import { awaitFile, inModes, LOCAL, MPICH, numbered } from "./modes.ts";

const words = (text) => text.trim().split(/\s+/);

/** Runs the DAG and gives the words that its tasks printed. */
async function printed(dag, args) {
  const { code, stdout, stderr } = await scratch({ "w.dag": dag }).drover(["w.dag", ...args]);
  expect(code, stderr).toBe(0);
  return words(stdout);
}

test("higher priority goes first, and ties in the order of the file", async () => {
  const priorities = { h: 0, c: 0, low: -1, a: 0, top: 7, g: 0, next: 3, b: 0 };
  const dag = Object.entries(priorities).map(([id, priority]) => `TASK ${id} -p ${priority} echo ${id}\n`).join("");
  expect(await printed(dag, ["-j1"])).toEqual(words("top next h c a g b low"));
});

test("an urgent child overtakes a long queue, and an idle one does not", async () => {
  const dag = "TASK parent -p 1 echo parent\nTASK urgent -p 9 echo urgent\nTASK idle -p -1 echo idle\n" +
    `EDGE parent urgent\nEDGE parent idle\n${numbered(60, (at) => `TASK t${at} echo t`)}`;
  expect(await printed(dag, ["-j1"])).toEqual(["parent", "urgent", ...Array(60).fill("t"), "idle"]);
});

inModes("every task runs once and after its parents, though edges repeat", [LOCAL, MPICH], async (command) => {
  const parentsOf = (at) => at < 5 ? [] : [at - 5, (at * 7) % (at - 2), at - 5];
  const dag = numbered(300, (at) => `TASK ${at} sh -c "echo ${at} >>order"`) +
    numbered(300, (at) => parentsOf(at).map((parent) => `EDGE ${parent} ${at}`).join("\n"));
  const folder = scratch({ "w.dag": dag });
  expect((await folder.run([...command, "w.dag"])).code).toBe(0);
  const order = folder.lines("order").map(Number);
  expect(order.toSorted((left, right) => left - right)).toEqual([...Array(300).keys()]);
  expect(order.filter((at) => parentsOf(at).some((parent) => order.indexOf(parent) > order.indexOf(at)))).toEqual([]);
});

test.each([["CPUs", "-c", "--host-cpus"], ["memory", "-m", "--host-memory"]])(
  "running tasks never exceed the host's %s",
  async (_, option, flag) => {
    const size = (at) => 1 + at % 4;
    const dag = numbered(
      24,
      (at) => `TASK t${at} ${option} ${size(at)} sh -c "echo ${size(at)} >>use; sleep 0.02; echo -${size(at)} >>use"`,
    );
    const folder = scratch({ "w.dag": dag });
    expect((await folder.drover(["w.dag", "-j8", "--host-cpus", "8", flag, "5"])).code).toBe(0);
    let use = 0;
    expect(Math.max(...folder.lines("use").map((change) => use += Number(change)))).toBeWithin(4, 6);
  },
);

test("a task that asks for no CPU runs beside one that has them all", async () => {
  const dag = `TASK all -c 2 sh -c '${awaitFile("here")}; echo met'\nTASK none -c 0 touch here\n`;
  expect(await printed(dag, ["--host-cpus", "2"])).toEqual(["met"]);
});

inModes("a wide task does not starve behind narrow ones", [LOCAL, MPICH], async (command) => {
  const dag = `TASK first -p 20 sleep 0.05\nTASK wide -p 10 -c 2 echo wide\n` +
    numbered(30, (at) => `TASK t${at} sh -c "sleep 0.01; echo narrow"`);
  const { stdout } = await scratch({ "w.dag": dag }).run([...command, "w.dag"]);
  expect(words(stdout).indexOf("wide")).toBeWithin(0, 3);
});

inModes("work queued behind a long task is taken back for an idle slot", [LOCAL, MPICH], async (command) => {
  const quick = (prefix) => numbered(100, (at) => `TASK ${prefix}${at} true\nEDGE ${prefix}${at} end`);
  const dag = `${quick("a")}TASK long sh -c '${awaitFile("end")}'\nTASK after true\nEDGE long after\n` +
    `${quick("b")}TASK end touch end\n`;
  expect((await scratch({ "w.dag": dag }).run([...command, "w.dag"])).code).toBe(0);
});

test("a task that fits no host is refused before anything runs, unless it is done", async () => {
  const folder = scratch({ "w.dag": "TASK small touch ran\nTASK big -c 3 -m 2G true\n" });
  const args = ["w.dag", "--host-cpus", "2", "--host-memory", "1G"];
  const { code, stderr } = await folder.drover(args);
  expect([code, folder.has("ran")]).toEqual([2, false]);
  expect(stderr).toMatch(/^w.dag:2: task big fits no host: .*3 CPUs, 2 GB.*2 CPUs, 1 GB/);
  folder.write("w.dag.rescue", "\nDONE big");
  expect([(await folder.drover(args)).code, folder.has("ran")]).toEqual([0, true]);
});

inModes("tries are counted for each task, and a failure blocks only descendants", [LOCAL, MPICH], async (command) => {
  const folder = scratch({
    "w.dag": `TASK flaky sh -c "echo x >>flaky; test $(wc -l <flaky) = 2"
      TASK bad -t 3 sh -c "echo x >>bad; echo first >&2; echo last words >&2; exit 3"
      TASK crash -t 1 sh -c "echo x >>crash; kill -SEGV $$"
      TASK child touch child\nTASK grandchild true\nTASK other touch other
      EDGE bad child\nEDGE child grandchild\nEDGE flaky other`,
  });
  const { code, stderr } = await folder.run([...command, "w.dag", "-t", "2", "-e", "/dev/null"]);
  expect(["flaky", "bad", "crash"].map((name) => folder.lines(name).length)).toEqual([2, 3, 1]);
  expect([code, folder.has("child"), folder.has("other")]).toEqual([1, false, true]);
  expect(stderr).toMatch(/2 done, 2 failed, 2 blocked.*utilisation \d+%/);
  expect(stderr).toMatch(/bad on \S+ after 3 tries: exit code 3\n.*first\n.*last words/);
  expect(stderr).toContain("killed by SIGSEGV (segmentation fault");
  expect(stderr).toContain("blocked: child, grandchild");
});

inModes("--max-failures starts nothing more, and lets running tasks finish", [LOCAL, MPICH], async (command) => {
  const dag = `TASK slow -p 1 sh -c '${awaitFile("ran")}; sleep 0.2'\n` +
    numbered(40, (at) => `TASK t${at} sh -c "echo x >>ran; exit 1"`);
  const folder = scratch({ "w.dag": dag });
  expect((await folder.run([...command, "w.dag", "-m", "1"])).code).toBe(1);
  expect([folder.lines("ran"), folder.lines("w.dag.rescue")]).toEqual([["x"], ["DONE slow"]]);
});

test("retries are not immediate, and wait longer each time", async () => {
  const folder = scratch({ "w.dag": "TASK a -t 4 sh -c 'date +%s.%N; exit 1'" });
  const starts = words((await folder.drover(["w.dag"])).stdout).map(Number);
  expect(starts).toHaveLength(4);
  [0.04, 0.09, 0.19].forEach((least, at) => expect(starts[at + 1] - starts[at]).toBeGreaterThan(least));
});

test("under the Pegasus profile, tasks without parents start in the order of their ids", async () => {
  const folder = scratch({ "w.dag": ["b", "a9", "a10", "C"].map((id) => `TASK ${id} true\n`).join("") });
  const { stdout } = await folder.drover(["w.dag", "-j1", "--pegasus"]);
  expect(stdout.match(/(?<=name=)\w+/g)).toEqual(["C", "a10", "a9", "b"]);
});
