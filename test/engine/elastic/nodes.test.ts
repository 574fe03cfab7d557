// Processes that take each other for separate machines, and that freeze or lose the network.
import { expect } from "bun:test";
import { DROVER, until } from "../../support/drover.ts";
import { codesOf, elasticFolder, gates, nodesTest, someNodes } from "./support.ts";

const ARGS = ["w.dag", "--rank-timeout", "4s"];

nodesTest("a coordinator that was frozen writes nothing after a takeover", async () => {
  const [one, two] = await someNodes(2);
  const dag = ["a", "b"].map((id) => `TASK ${id} -f OUT=all bash -c './gate ${id}; echo ${id} >&$OUT'\n`).join("");
  const folder = elasticFolder({ "w.dag": dag });
  const frozen = folder.join("frozen", ARGS, one);
  await folder.taskOf("frozen");
  const successor = folder.join("successor", ARGS, two);
  const kept = await folder.taskOf("successor");
  await frozen.signal("STOP");
  folder.write("go", "");
  expect(await codesOf(successor)).toEqual([0]);
  const files = () => ["all", "w.dag.rescue", "w.dag.journal"].map(folder.read);
  const before = files();
  await frozen.signal("CONT");
  const { code, stderr } = await frozen;
  expect([code, stderr]).toEqual([75, expect.stringContaining("has taken the run over")]);
  expect(files()).toEqual(before);
  expect([folder.lines("all").sort(), folder.startsOf(kept), folder.has("w.dag.owner")]).toEqual([
    ["a", "b"],
    1,
    false,
  ]);
});

nodesTest("a process that is cut off ends its task, says so, and never takes over", async () => {
  const [one, two] = await someNodes(2);
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]) });
  const first = folder.join("first", [...ARGS, "--interface", "eth0"], one);
  const own = await folder.taskOf("first");
  expect(folder.owner().elastic.addresses).toEqual([one.address]);
  const cutOff = folder.join("cut", ARGS, two);
  const task = await folder.taskOf("cut");
  await two.setConnected(false);
  folder.write(`go.${own}`, "");
  await until(() => folder.startsOf(task) === 2);
  await until(() =>
    /cannot reach the run's coordinator, process \d+ on node1, which is alive/.test(cutOff.stderrSoFar())
  );
  expect(folder.owner().host).toBe("node1");
  folder.write("go", "");
  expect(await codesOf(first)).toEqual([0]);
  await cutOff;
  expect(folder.lines("ends").sort()).toEqual(["a", "b"]);
});

nodesTest("doctor --elastic says which hosts reach each other", async () => {
  const nodes = await someNodes(3);
  const folder = elasticFolder({});
  const examine = () =>
    Promise.all(
      nodes.map((node, rank) =>
        node.run([DROVER, "doctor", "--elastic"], { cwd: folder.dir, env: { PMI_RANK: `${rank}`, PMI_SIZE: "3" } })
      ),
    );
  const [good] = await examine();
  expect([good.code, good.stdout]).toEqual([
    0,
    expect.stringMatching(/Network +all 3 processes reach each other over TCP/),
  ]);
  await nodes[2].setConnected(false);
  const [bad] = await examine();
  expect(bad.code).toBe(1);
  expect(bad.stdout).toContain("node3 cannot reach node1 (10.77.0.1: ");
  expect(bad.stdout).toContain("node2 cannot reach node3");
  expect(bad.stdout).not.toContain("node2 cannot reach node1");
  expect((await folder.run(["ls", "-A"])).stdout).toBe("gate\n");
});
