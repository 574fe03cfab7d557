// What release 0.1.0 left on disk, half-finished, is taken to its end. record.ts shows how each folder was made.
import { execFileSync } from "node:child_process";
import { lutimesSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { user } from "../sites/jobs/support.ts";
import { ROOT } from "../support/drover.ts";

/** Unpacks a user's home folder. Tasks note their names in `ran`, which starts empty. */
function unpack(name) {
  const me = user({}, { sites: null });
  execFileSync("tar", ["-xzf", `${ROOT}/test/fixtures/release-0.1.0/${name}.tar.gz`, "--no-same-owner", "-C", me.dir]);
  me.write("ran", "");
  for (const entry of readdirSync(me.dir, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const replace = (from, to) => writeFileSync(path, readFileSync(path, "latin1").replaceAll(from, to), "latin1");
    // The holders of locks died long ago, whatever this machine's clock says.
    if (entry.isSymbolicLink()) lutimesSync(path, 0, 0);
    else if (path.endsWith(".owner")) replace(/"heartbeat":[\d.]+/g, '"heartbeat":1');
    // A job store holds absolute paths, and so cannot move by itself as a run's folder can.
    // The paths in a JDL snapshot stay, since they are only the keys of the stored inputs.
    else if (entry.isFile() && /\/\.home\/(?!.*(plan\.json|\.journal)$)/.test(path)) replace("/home/user", me.dir);
  }
  return me;
}

async function resume(me, line) {
  const { code, stdout, stderr } = await me.drover(line.split(" "));
  expect(code, stderr).toBe(0);
  expect(stderr).not.toContain("warning");
  return stdout;
}

test("a run that was killed while forwarding repeats no data", async () => {
  const me = unpack("forwarding");
  expect([me.read("results"), me.read("w.dag.rescue")]).toEqual(["made by a\nmade by b\n", "\nDONE a\n"]);
  await resume(me, "w.dag");
  expect([me.read("results"), me.lines("ran")]).toEqual(["made by a\nmade by b\n", ["b"]]);
  expect(await me.json(["status", "w.dag"])).toMatchObject({ state: "finished", done: 2, runs: 3 });
});

test("a list of commands goes on, and its old output can be read", async () => {
  const me = unpack("list");
  expect(await me.json(["status", "list.txt"])).toMatchObject({ state: "interrupted", done: 1, total: 3 });
  await resume(me, "run list.txt -j 1 --rerun-changed");
  expect(me.lines("ran")).toEqual(["b", "c"]);
  expect((await me.drover(["logs", "list.txt", "./step a"])).stdout).toContain("made by a\n");
});

test("a sweep is shown from its stored copy, and goes on", async () => {
  const me = unpack("sweep");
  expect(await me.json(["status", "grid"])).toMatchObject({ state: "interrupted", done: 1, total: 3 });
  await resume(me, "sweep --name grid -j 1 --rerun-changed --values s=a,b,c -- ./step {s}");
  expect(me.lines("ran")).toEqual(["b", "c"]);
});

test("a JDL run goes on from its outputs and its checkpoint", async () => {
  const me = unpack("jdl-run");
  await resume(me, "run chain.jdl");
  expect(me.lines("ran")).toEqual(["b", "c"]);
  expect(me.lines("chain.jdl.output/c/c.in")).toEqual(["made by a", "x", "b", "made by c"]);
});

test("a TypeScript workflow goes on from its values and files", async () => {
  const me = unpack("flow");
  expect(await me.json(["status", "flow.ts"])).toMatchObject({ state: "interrupted", done: 2 });
  expect(await resume(me, "run flow.ts --rerun-changed")).toStartWith(`true 7 ${2n ** 70n} 0.5 made by a\nmade by b\n`);
  expect(me.lines("ran")).toEqual(["b"]);
});

test("a job with nodes goes on, without repeating the node that was done or the one that ended unseen", async () => {
  const me = unpack("composite-job"), [id] = me.lines("ids");
  const { outcome, nodes } = await me.json(["wait", id, "--timeout", "60s"]);
  expect([outcome, me.lines("ran")]).toEqual(["Done (Success)", ["c"]]);
  expect(nodes.map((node) => [node.id, node.outcome])).toEqual(
    ["a", "b", "c"].map((name) => [`${id}.${name}`, "Done (Success)"]),
  );
  await resume(me, `output ${id} --dir out`);
  expect(me.lines("out/a/a.in")).toEqual(["made by a"]);
  expect(me.lines("out/c/c.in")).toEqual(["made by a", "made by b", "made by c"]);
});

test("ended jobs of each kind give their states, files and checkpoints", async () => {
  const me = unpack("jobs"), [steps, _list, pair, unseen] = me.lines("ids");
  const jobs = await me.json(["wait", "--id-file", "ids", "--timeout", "60s"]);
  expect(jobs.map(({ outcome }) => outcome)).toEqual(Array(4).fill("Done (Success)"));
  await resume(me, "output --id-file ids --dir out");
  expect(me.lines(`out/${steps}/out`)).toEqual(["x", "y"]);
  expect([me.lines(`out/${pair}/Node_3/out`), me.lines(`out/${unseen}/stdout`)]).toEqual([["3"], ["made by b"]]);
  expect(await me.json(["status", "list.txt"])).toMatchObject({ state: "finished", done: 1 });
  expect(me.lines("ran")).toEqual([]);

  me.write("state", await resume(me, `status --chkpt ${steps} --back 1`));
  expect((await me.finish("--chkpt", "state", "steps.jdl")).outcome).toBe("Done (Success)");
  expect([me.lines("ran"), me.lines("out/out")]).toEqual([["y"], ["x", "y"]]);
});
