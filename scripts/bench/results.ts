// Prints measurements as tables.
import { formatTable } from "../../src/base/table.ts";
import type { Cost } from "./measure.ts";

export function printResults(title: string, rows: string[][]): void {
  console.log(`\n${title}\n${formatTable(rows)}`);
}

/** Each contender beside the first one, which is the peer. `targets` says what some of them should reach. */
export function printRatios(title: string, costs: Record<string, Cost>, targets: Record<string, string> = {}): void {
  const [peerName, peer] = Object.entries(costs)[0]!;
  const withMemory = !Number.isNaN(peer.megabytes);
  const rows = Object.entries(costs).map(([name, { seconds, megabytes }]) => [
    name,
    `${seconds.toFixed(seconds < 0.1 ? 4 : 2)} s`,
    (seconds / peer.seconds).toFixed(2),
    ...withMemory ? [`${megabytes.toFixed(0)} MB`, (megabytes / peer.megabytes).toFixed(2)] : [],
    targets[name] ?? "",
  ]);
  printResults(title, [["", "time", `x ${peerName}`, ...withMemory ? ["memory", "ratio"] : [], "target"], ...rows]);
}
