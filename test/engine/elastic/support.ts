// Elastic runs in a private network. Tasks wait for files, so no test depends on the machine's speed.
import { onTestFinished } from "bun:test";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { NODES, startNodes } from "../../support/nodes.ts";

export const elasticTest = needs(NAMESPACES, "ip");
export const nodesTest = needs(...NODES);

export async function someNodes(count) {
  const { nodes, stop } = await startNodes(count);
  onTestFinished(stop);
  return nodes;
}

/** `gate ID` notes its start and the process that it runs under, and ends when `go` or `go.ID` exists. */
const GATE = `#!/bin/sh
echo "$1 $WHO" >>starts
while [ ! -e go ] && [ ! -e "go.$1" ]; do sleep 0.05; done
echo "$1" >>ends
`;

export const gates = (ids, options = "") => ids.map((id) => `TASK ${id} ${options} ./gate ${id}\n`).join("");

/** `place` is a rig or a node. The folder gets `join(who, args)`, which starts a process with one slot. */
export function elasticFolder(files, place) {
  const folder = scratch({ gate: GATE, ...files });
  const join = (who, args = ["w.dag"], where = place, command = [DROVER]) => {
    const flags = ["--elastic", ...args.includes("-j") ? [] : ["-j1"]];
    const at = ["run", "sweep"].includes(args[0]) ? 1 : 0;
    const env = { WHO: who, DROVER_HOME: folder.path(".home") };
    const running = where.run([...command, ...args.toSpliced(at, 0, ...flags)], { cwd: folder.dir, env });
    onTestFinished(() => running.child.kill("SIGKILL"));
    return running;
  };
  /** The id of the task that has started under this process, once there is one. */
  const taskOf = (who) =>
    until(() => folder.lines("starts").findLast((line) => line.endsWith(` ${who}`))?.split(" ")[0]);
  const owner = () => {
    try {
      return JSON.parse(folder.read("w.dag.owner"));
    } catch {
      return undefined;
    }
  };
  const startsOf = (id) => folder.lines("starts").filter((line) => line.startsWith(`${id} `)).length;
  const doneIds = (name = "w.dag") => folder.lines(`${name}.rescue`).map((line) => line.slice(5)).sort();
  return { ...folder, join, taskOf, owner, startsOf, doneIds };
}

export const codesOf = async (...processes) => (await Promise.all(processes)).map(({ code }) => code);
