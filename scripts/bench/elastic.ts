// Elastic runs: the transport beside MPI, many joins at once, and a takeover of a large run.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import { currentTime } from "../../src/base/clock.ts";
import { formatCount } from "../../src/base/units.ts";
import { invitationOf } from "../../src/engine/elastic/agreement.ts";
import { readOwner } from "../../src/engine/state/owner.ts";
import { TcpConnection } from "../../src/engine/transport/tcp-links.ts";
import { LOOPBACK } from "../../src/system/network/addresses.ts";
import { Network } from "../../src/system/network/network.ts";
import { readSecret } from "../../src/system/network/secret.ts";
import { Reactor } from "../../src/system/reactor.ts";
import { buildVariant } from "./dispatch.ts";
import { compare, DROVER, freshRun, mpich, ROUNDS } from "./measure.ts";
import { printRatios, printResults } from "./results.ts";
import { independent, writeDag } from "./workloads.ts";

const INSIDE = "--in-own-network";
const CONNECTIONS = 1000;
const LARGE_RUN = { tasks: 1_000_000, left: 10_000 } as const;

/**
 * A coordinator and two workers with a slot each, like the ranks of `mpiexec -n 3`. The coordinator has too little
 * memory for any task, so all of them cross the network. `$0` is the program, and `$1` the workflow.
 */
const THREE_PROCESSES = `
  run() { "$0" --elastic -qq -j1 --task-memory 2M "$@"; }
  run --host-memory 1M "$1" & leader=$!
  until [ -e "$1.owner" ]; do sleep 0.005; done
  run "$1" & run "$1" && wait $leader && wait`;

function besideMpi(title: string, program: string, tasks: number, target: string): void {
  writeDag("w.dag", independent(tasks));
  const costs = compare({
    "MPICH": freshRun([...mpich(3), program, "--host-cpus", "2", "--task-memory", "2M"], "w.dag"),
    "--elastic": freshRun(["sh", "-c", THREE_PROCESSES, program], "w.dag"),
  }, { rounds: Math.min(3, ROUNDS) });
  printRatios(`${formatCount(tasks)} ${title}, a coordinator and 2 workers`, costs, { "--elastic": target });
}

async function until(check: () => unknown): Promise<void> {
  while (!check()) await delay(2);
}

function launch(file: string, ...flags: string[]): ChildProcess {
  return spawn(DROVER, ["--elastic", "-qq", ...flags, file], { stdio: "inherit" });
}

async function end(child: ChildProcess): Promise<void> {
  child.kill("SIGKILL");
  await once(child, "exit");
}

/** The connections and messages are real, and all come from this process. Returns the seconds until all are welcomed. */
async function joinMany(): Promise<number> {
  writeDag("join.dag", independent(1), () => "/bin/sleep 600");
  const coordinator = launch("join.dag", "-j1");
  await until(() => existsSync("join.dag.rescue"));
  const [port, secret] = [invitationOf(readOwner("join.dag.owner")!)!.port!, readSecret("join.dag.secret")];
  const reactor = new Reactor(), network = new Network(reactor);
  const cpuIds = Array.from({ length: 128 }, (_, cpu) => cpu);
  const size = { cpus: 128, slots: 128, cpuIds, memory: 256_000, threadsPerCore: 1, threadsPerSocket: 64 };
  const start = currentTime();
  const dial = (): TcpConnection => new TcpConnection(network, () => secret, [LOOPBACK], port);
  const waiting = new Map(Array.from({ length: CONNECTIONS }, (_, pid) => [pid, { link: dial(), hasJoined: false }]));
  for (; waiting.size > 0; await reactor.wait(Infinity)) {
    for (const [pid, { link, hasJoined }] of waiting) {
      if (link.receive()?.kind === "welcome") waiting.delete(pid);
      else if (link.failure) waiting.set(pid, { link: dial(), hasJoined: false });
      else if (link.isOpen && !hasJoined) {
        const offer = { ...size, name: `host${pid}`, gpuCount: 0, gpuNames: [] };
        const terms = { secondsLeft: Infinity, idleTimeout: Infinity, hasWorked: false, continues: false };
        link.send({ kind: "join", process: { host: offer.name, pid }, offer, ...terms, inherited: [] });
        waiting.set(pid, { link, hasJoined: true });
      }
    }
  }
  const seconds = currentTime() - start;
  await end(coordinator);
  await network.end();
  return seconds;
}

/** From the coordinator's death, which a worker on its machine notices at once, to the next task on record. */
async function takeOverLargeRun(noOpDrover: string): Promise<number> {
  const { tasks, left } = LARGE_RUN;
  writeDag("large.dag", independent(tasks), (task) => task < tasks - left ? "/bin/true" : "-m 2 /bin/sleep 0.05");
  // Too small for the last tasks, it leaves them and a journal of all the others.
  spawnSync(noOpDrover, ["--elastic", "-qq", "--host-memory", "1M", "--idle-timeout", "1s", "large.dag"]);
  const growth = (): () => boolean => {
    const { size } = statSync("large.dag.rescue");
    return () => statSync("large.dag.rescue").size > size;
  };
  const coordinator = launch("large.dag", "-j1");
  await until(growth());
  const worker = launch("large.dag", "-j1");
  await until(() => spawnSync("pgrep", ["-P", String(worker.pid)]).status === 0);
  await end(coordinator);
  const start = currentTime();
  await until(growth());
  const seconds = currentTime() - start;
  await end(worker);
  return seconds;
}

/** `parts` may name some of flat, dispatch, join and takeover. */
export async function elastic(parts: string[]): Promise<void> {
  if (parts[0] !== INSIDE) {
    const again = [process.execPath, process.argv[1]!, "elastic", INSIDE, ...parts];
    const inside = ["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && exec "$@"', "sh", ...again];
    const { status } = spawnSync("unshare", [process.getuid!() === 0 ? "-n" : "-rn", ...inside], { stdio: "inherit" });
    if (status !== 0) throw new Error("the elastic benchmarks failed; they need a network namespace of their own");
    return;
  }
  const wants = (part: string): boolean => parts.length === 1 || parts.includes(part);
  if (wants("flat")) besideMpi("independent /bin/true", DROVER, 10_000, "1.2");
  if (wants("dispatch")) besideMpi("tasks that start no process", buildVariant("no-op-drover"), 2_000_000, "2");
  const rows = [["", "time", "target"]];
  if (wants("join")) {
    rows.push([`${formatCount(CONNECTIONS)} connections join`, `${(await joinMany()).toFixed(2)} s`, "a few s"]);
  }
  if (wants("takeover")) {
    const seconds = await takeOverLargeRun(buildVariant("no-op-drover"));
    rows.push([`takeover with ${formatCount(LARGE_RUN.tasks)} tasks, 99% done`, `${seconds.toFixed(2)} s`, "5 s"]);
  }
  if (rows.length > 1) printResults("Elastic runs", rows);
}
