// Tasks that an input adds during a run, when its answer about the done ones takes time.
import { expect, test } from "bun:test";
import { Graph, State } from "../../../src/engine/graph/graph.ts";
import { Admission } from "../../../src/engine/run/admission.ts";
import { Reruns } from "../../../src/engine/state/reruns.ts";
import { until } from "../../support/drover.ts";

/** Adds the chain a, b, c, which the rescue file lists, and the new task d. */
function addChain(findStale) {
  const graph = new Graph();
  const coordinator = { admit: () => graph.release(), countDoneEarlier() {}, stop: (reason) => stops.push(reason) };
  const reruns = new Reruns({ workflow: { graph, findStale }, warn() {} }, {});
  const [state, stops] = [{ reruns, otherDoneIds: new Set("abc") }, []];
  const [reactor, added] = [{ asyncWork: 0, wake() {} }, { enter: () => [] }];
  const admission = new Admission({ graph, state, coordinator, reactor, added, onSkipped() {} });
  for (const id of "abcd") graph.add(id);
  graph.link(0, 1);
  graph.link(1, 2);
  admission.add();
  return { coordinator, stops, states: () => [0, 1, 2, 3].map((task) => graph.stateOf(task)) };
}

test("a done task waits for the answer while others go on, and a stale one runs before its descendants", async () => {
  const { coordinator, states } = addChain((tasks) =>
    Promise.resolve(new Map(tasks.includes(1) ? [[1, { reason: "" }]] : []))
  );
  expect(states()).toEqual([State.held, State.waiting, State.waiting, State.ready]);
  expect(coordinator.expectsMore).toBe(true);
  await until(() => !coordinator.expectsMore);
  expect(states()).toEqual([State.done, State.ready, State.waiting, State.ready]);
});

test("an answer that fails stops the run", async () => {
  const { coordinator, stops } = addChain(() => Promise.reject(new Error("no such disk")));
  await until(() => !coordinator.expectsMore);
  expect(stops).toEqual([{ kind: "error", message: "no such disk" }]);
});
