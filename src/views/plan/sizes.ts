// Forecasts several sizes of allocation, and picks one.
import { Refusal } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { counted, formatCount } from "../../base/units.ts";
import { NoCapableHost } from "../../engine/graph/scheduler.ts";
import type { Forecast } from "./forecast.ts";

/** Each simulated core takes memory. */
const MOST_CORES = 2_000_000;
const MOST_NODES = 20_000;
/** Doubling goes on while it saves at least this share of the time. */
const LEAST_GAIN = 0.1;
/** The recommended size costs at most this share more than the cheapest. */
export const EXTRA_COST = 0.25;
/** Makespans this close count as equal. */
const SAME_TIME = 0.01;

export type SizedForecast = Forecast & { readonly nodes: number };

function doublings(most: number): number[] {
  return Array.from({ length: Math.floor(Math.log2(most)) + 1 }, (_, power) => 2 ** power);
}

/** Without `wanted`, it tries 1, 2, 4 and so on. A size that some task does not fit is left out. */
export function forecastSizes(
  wanted: readonly number[] | undefined,
  hostCpus: number,
  forecastOn: (nodes: number) => Forecast,
  mayFitMoreNodes: boolean,
): SizedForecast[] {
  const most = Math.min(MOST_NODES, Math.floor(MOST_CORES / hostCpus));
  if ((wanted ?? [1]).some((nodes) => nodes > most)) {
    throw new Refusal(`plan simulates at most ${counted(MOST_NODES, "node")} and ${formatCount(MOST_CORES)} cores`);
  }
  const forecasts: SizedForecast[] = [];
  const misfits = new Map<number, NoCapableHost>();
  for (const nodes of wanted ?? doublings(most)) {
    try {
      forecasts.push({ nodes, ...forecastOn(nodes) });
    } catch (error) {
      if (!(error instanceof NoCapableHost)) throw error;
      misfits.set(nodes, error);
      if (!mayFitMoreNodes) break;
    }
    const [before, last] = forecasts.slice(-2);
    if (!wanted && last && last.makespan >= (1 - LEAST_GAIN) * before!.makespan) break;
  }
  if (forecasts.length === 0) {
    const { message } = [...misfits.values()].at(-1)!;
    throw new Refusal(`${message}\nDescribe the machine with --nodes, --host-cpus, --host-memory and --host-gpus`);
  }
  for (const [nodes, { taskId }] of misfits) printWarning(`task ${taskId} does not fit on ${counted(nodes, "node")}`);
  return forecasts;
}

/** The fastest size that wastes little. `forecasts` go from small to large. */
export function recommend(forecasts: readonly SizedForecast[]): SizedForecast {
  const cheapest = Math.min(...forecasts.map(({ coreHours }) => coreHours));
  const affordable = forecasts.filter(({ coreHours }) => coreHours <= (1 + EXTRA_COST) * cheapest);
  const fastest = Math.min(...affordable.map(({ makespan }) => makespan));
  return affordable.find(({ makespan }) => makespan <= (1 + SAME_TIME) * fastest)!;
}
