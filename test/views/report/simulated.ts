// The files of a run that the real scheduler made on a simulated clock, so that hours take milliseconds.
import { Buffer } from "node:buffer";
import { statusOfExit } from "../../../src/base/status.ts";
import { Coordinator } from "../../../src/engine/coordinator/coordinator.ts";
import { NullLedger } from "../../../src/engine/coordinator/ledger.ts";
import { setLimits } from "../../../src/engine/graph/limits.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../../src/engine/run/options.ts";
import { Agenda } from "../../../src/engine/simulation/agenda.ts";
import { Cluster, UNPACKED } from "../../../src/engine/simulation/cluster.ts";
import { equalNodes } from "../../../src/engine/simulation/machine.ts";
import { Frame } from "../../../src/engine/state/journal-records.ts";
import { Journal } from "../../../src/engine/state/journal.ts";
import { streamOf } from "../../../src/engine/worker/runner.ts";
import { parseDag } from "../../../src/inputs/dag/dag.ts";

export const HOUR = 3600;
export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/**
 * A task's command is `PROGRAM SECONDS [FAILURES]`: it takes that long, and its first attempts fail.
 * `badHost` fails every task at once. `killAt` and `loseHost: [index, seconds]` count from the start.
 * Returns the files, and the seconds that the run took.
 */
export function simulatedRun(lines, { hosts = 1, cpus = 8, memory = 64000, gpus = 0, ...settings } = {}) {
  const { limits, badHost, killAt = Infinity, loseHost, timeLimit, ...options } = settings;
  const dag = [lines].flat(Infinity).join("\n");
  const workflow = parseDag(Buffer.from(dag), "w.dag"), { graph } = workflow;
  setLimits(graph, limits);
  const [agenda, frames, done, tried] = [new Agenda(), [], [], new Map()];
  const start = agenda.now = 1.79e9;
  const journal = new Journal(
    { append: (bytes) => frames.push(Buffer.from(bytes)) },
    "journal",
    () => agenda.now,
    graph,
  );
  const source = { kind: "dag", path: "w.dag" };
  journal.add(Frame.run, {
    start,
    isFresh: true,
    source,
    digest: workflow.digest,
    total: graph.size,
    doneEarlier: 0,
    defaults: {},
    limits,
  });
  const runnerFor = ({ host }) => ({
    start({ id, argv: [program, seconds, failures = 0], task }, complete) {
      tried.set(id, (tried.get(id) ?? 0) + 1);
      const isBad = host.index === badHost, taken = isBad ? 1 : Number(seconds);
      let hasEnded = false;
      const end = (completion) => hasEnded || (hasEnded = true, complete(completion));
      agenda.after(taken, () =>
        end(
          isBad || tried.get(id) <= failures
            ? { status: statusOfExit(1), stderr: streamOf(`${program}: ${id} did not converge\n`) }
            : { status: 0, cpuSeconds: 0.96 * taken * graph.requestOf(task).cpus },
        ));
      return { signal: (signal) => agenda.after(0.1, () => end({ status: signal })) };
    },
  });
  const layout = equalNodes(hosts, { cpus, memory, gpus });
  const cluster = new Cluster(agenda, layout, {
    ...{ packaging: UNPACKED, runnerFor, delayTo: () => 0.002, delayFrom: () => 0.002 },
    timeStep: (step) => (step(), 0),
  });
  const coordinator = new Coordinator({
    ...{ workflow, layout, link: cluster.link, ledger: new NullLedger(), tries: 1, maxFailures: 0, ...options },
    listeners: [journal, { ended: ({ id, result }) => result.outcome === "done" && done.push(`DONE ${id}\n`) }],
    workerSettings: workerSettings({ ...DEFAULT_OPTIONS, rankTimeout: loseHost ? 120 : Infinity }),
    deadline: timeLimit && start + timeLimit,
  }, start);
  if (loseHost) {
    agenda.after(loseHost[1], () => {
      for (const { info, process } of cluster.ranks.values()) {
        if (info.host.index === loseHost[0]) process.isAlive = false;
      }
    });
  }
  cluster.start(coordinator);
  if (killAt < Infinity) agenda.advanceTo(start + killAt);
  else while (!coordinator.summary && agenda.advance());
  const files = { "w.dag": dag, "w.dag.rescue": `\n${done.join("")}`, "w.dag.journal": Buffer.concat(frames) };
  return { files, seconds: agenda.now - start };
}

/** Samples go through three programs, one of them on a GPU, and are then merged. */
export function pipeline(samples, failures = () => 0) {
  const vary = (seconds, at) => Math.round(seconds * (0.6 + (at * 37 % 100) / 110));
  return [
    "TASK index -c 4 index 900",
    times(samples, (at) => [
      `TASK align_${at} -c 4 align ${vary(2400, at)} ${failures(at)}`,
      `TASK sort_${at} sort ${vary(700, at + 3)}`,
      `TASK call_${at} -c 2 -g 1 call ${vary(600, at + 7)}`,
      `EDGE index align_${at}\nEDGE align_${at} sort_${at}\nEDGE sort_${at} call_${at}\nEDGE call_${at} merge`,
    ]),
    "TASK merge -c 8 merge 1500",
  ];
}
