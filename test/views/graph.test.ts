import { expect } from "bun:test";
import { scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { AWKWARD_IDS, GATE, MIXED, pastRun, waves } from "./fixtures.ts";

/** What `dot` makes of a workflow's graph: each node's text and state, and the edges. */
async function drawn(folder, ...flags) {
  const graph = await folder.drover(["graph", "w.dag", ...flags]);
  const { code, stdout, stderr } = await folder.run(["dot", "-Tjson"], { input: graph.stdout });
  expect([graph.code, code, stderr]).toEqual([0, 0, ""]);
  const { objects, edges = [] } = JSON.parse(stdout);
  const texts = objects.map(({ _ldraw_ }) => _ldraw_.flatMap(({ text }) => text ?? []).join("|"));
  return { texts, objects, edges: edges.map(({ tail, head, label = "" }) => `${tail}>${head}${label}`) };
}

needs("dot")("the graph is plain before a run, and coloured by state after it", async () => {
  const folder = scratch({ "w.dag": MIXED, gate: GATE, open: "" });
  const before = await drawn(folder);
  expect(before.texts).toEqual(["ok", "bad", "child", "grandchild", "slow", "last"]);
  expect(before.edges).toEqual(["1>2", "2>3", "4>5"]);
  expect(new Set(before.objects.map(({ fillcolor }) => fillcolor)).size).toBe(1);
  await folder.drover(["w.dag"]);
  const { objects } = await drawn(folder);
  expect(objects.map((node) => node.class)).toEqual(["done", "failed", "blocked", "blocked", "done", "done"]);
  expect(new Set(objects.map(({ fillcolor }) => fillcolor)).size).toBe(3);
});

needs("dot")("dot shows any id or program as it is", async () => {
  const edges = AWKWARD_IDS.slice(1).map((id, at) => `EDGE ${AWKWARD_IDS[at]} ${id}\n`);
  const folder = scratch({ "w.dag": [...AWKWARD_IDS.map((id) => `TASK ${id} 'a "b" <c>&amp;'\n`), ...edges].join("") });
  const graph = await drawn(folder);
  expect(graph.texts).toEqual([...AWKWARD_IDS.slice(0, -1), expect.stringMatching(/^x+…x+$/)]);
  expect(graph.edges).toHaveLength(edges.length);
  expect((await drawn(folder, "--fold")).texts).toEqual(['a "b" <c>&amp;|13 tasks']);
});

needs("dot")("a large graph folds by program", async () => {
  const middle = waves(2000, 4, { program: "/opt/work", parents: ["split"] }).map((task, at) => ({
    ...task,
    fails: at === 5,
  }));
  const folder = pastRun([{ cpus: 4 }], [{ id: "split", start: 0, seconds: 1, program: "split" }, ...middle]);
  expect(await drawn(folder))
    .toMatchObject({ texts: ["split|1 task|1 done", "work|2,000 tasks|1,999 done|1 failed"], edges: ["0>1 2,000"] });
  expect((await folder.drover(["graph", "w.dag", "--no-fold"])).stdout.match(/->/g)).toHaveLength(2000);
});
