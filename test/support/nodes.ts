// Nodes for elastic runs, joined by a bridge inside a rig. Each has its own name, address and network, and a process
// on one cannot look up the processes of another. So drover takes them for separate machines, and one can be cut off.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { start, until } from "./drover.ts";
import { NAMESPACES } from "./needs.ts";
import { startRig } from "./rig.ts";

/** For `needs(...NODES)`. */
export const NODES = [NAMESPACES, "ip", "pgrep"];

async function succeed(running) {
  const { code, stderr } = await running;
  if (code !== 0) throw new Error(`cannot set up a node: ${stderr}`);
}

async function startNode(rig, number) {
  const [name, address, cable] = [`node${number}`, `10.77.0.${number}`, `cable${number}`];
  // It holds the namespaces until its stdin closes.
  const holder = spawn("unshare", ["-nu", "sh", "-c", `hostname ${name}; echo; exec cat`]);
  await once(holder.stdout, "data");
  const enter = ["nsenter", "-t", String(holder.pid), "-n", "-u"];
  const shell = (prefix, script) =>
    succeed(start([...prefix, "sh", "-ec", script], { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } }));
  await shell(
    rig.prefix(),
    `ip link add ${cable} type veth peer name eth0 netns ${holder.pid}; ip link set ${cable} master hub up`,
  );
  await shell(enter, `ip link set lo up; ip addr add ${address}/24 dev eth0; ip link set eth0 up`);
  return {
    name,
    address,
    stop: () => holder.stdin.end(),
    /** Packets just vanish, and the node's own interface stays up. */
    setConnected: (isConnected) =>
      shell(rig.prefix(), `ip link set ${cable} ${isConnected ? "master hub" : "nomaster"}`),
    /** Like `start`. `signal` reaches the program itself, and if that is killed, all that it has started is too. */
    run(argv, options = {}) {
      const running = start([...enter, "unshare", "-pf", "--mount-proc", "--kill-child", ...argv], options);
      const { child } = running;
      const isOver = () => child.exitCode !== null || child.signalCode !== null;
      const signal = async (name) => {
        const pid = await until(() => isOver() || Number(spawnSync("pgrep", ["-P", String(child.pid)]).stdout));
        if (pid !== true) spawnSync("kill", [`-${name}`, String(pid)]);
      };
      return Object.assign(running, { signal, isOver });
    },
  };
}

export async function startNodes(count) {
  const rig = await startRig({});
  await succeed(rig.run(["sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; ip link add hub type bridge; ip link set hub up"]));
  const nodes = await Promise.all(Array.from({ length: count }, (_, at) => startNode(rig, at + 1)));
  return {
    nodes,
    async stop() {
      for (const node of nodes) node.stop();
      await rig.stop();
    },
  };
}
