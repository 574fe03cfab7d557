// The Python executor beside ProcessPoolExecutor and Dask's distributed scheduler.
import { spawnSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { formatCount } from "../../src/base/units.ts";
import { installPackages } from "../system-packages.ts";
import { ROOT } from "../toolchain.ts";
import { DROVER, median, outputOf, ROUNDS } from "./measure.ts";
import { printResults } from "./results.ts";

const CALLS = 10_000;
/** Dask takes milliseconds for each, so it gets fewer, and its times are scaled up. */
const DASK_CALLS = 1000;
const SCRIPT = ["/usr/bin/python3", "calls.py"];
const DASK_PACKAGE = { "python3-distributed": "/usr/lib/python3/dist-packages/distributed/__init__.py" };
/** Dask opens ports, so it runs in a network of its own. */
const PRIVATE_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

/** In seconds. */
type CallTimes = Record<"start" | "submit" | "map" | "one", number>;

function timesOf(kind: string, calls: number, prefix: string[] = []): CallTimes {
  const times: CallTimes = JSON.parse(outputOf([...prefix, ...SCRIPT, kind, `${calls}`]));
  return { ...times, submit: times.submit * CALLS / calls, map: times.map * CALLS / calls };
}

function canRunDask(): boolean {
  const [program, ...args] = PRIVATE_NETWORK;
  return installPackages(DASK_PACKAGE).length === 0 && spawnSync(program!, [...args, "true"]).status === 0;
}

export function run(): void {
  outputOf([DROVER, "init", "--python"]);
  copyFileSync(`${ROOT}/scripts/bench/python/calls.py`, "calls.py");
  const [pool, own] = [new Array<CallTimes>(), new Array<CallTimes>()];
  for (let round = 0; round < ROUNDS; round++) {
    pool.push(timesOf("pool", CALLS));
    own.push(timesOf("drover", CALLS));
  }
  const contenders: Record<string, CallTimes[]> = { ProcessPoolExecutor: pool, drover: own };
  if (canRunDask()) contenders["Dask distributed"] = [timesOf("dask", DASK_CALLS, PRIVATE_NETWORK)];
  else console.error("Dask is left out: it needs python3-distributed and a private network namespace.");
  const rows = Object.entries(contenders).map(([name, rounds]) => {
    const of = (key: keyof CallTimes, times = rounds): number => median(times.map((each) => each[key]));
    const beside = (key: keyof CallTimes): string =>
      `${of(key).toFixed(2)} s, ${(of(key) / of(key, pool)).toFixed(2)} x`;
    return [
      name,
      beside("submit"),
      beside("map"),
      `${(1000 * of("one")).toFixed(2)} ms`,
      `${of("start").toFixed(2)} s`,
    ];
  });
  printResults(`${formatCount(CALLS)} empty Python calls on 2 slots`, [
    ["", "submit", "map", "one after another", "start"],
    ...rows,
    ["drover's target", "at most 1.5 x", "at most 1.5 x", "at most 3 ms", ""],
  ]);
}
