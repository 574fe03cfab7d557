// The nine lines of the utilisation report.
import type { Summary } from "../../engine/coordinator/events.ts";
import type { Meters } from "../../engine/run/parts.ts";

export function utilisationReport(summary: Summary, meters: Meters): string[] {
  const { taskSeconds, seconds, makespan, slots } = summary;
  const ratio = (top: number, bottom: number): string => (top === 0 || bottom === 0 ? 0 : top / bottom).toFixed(6);
  const span = (value: number): string => `${value.toFixed(6)} seconds (${(value / 60).toFixed(6)} minutes)`;
  return [
    `Resource utilization (with master): ${ratio(taskSeconds, seconds * (slots + 1))}`,
    `Resource utilization (without master): ${ratio(taskSeconds, seconds * slots)}`,
    `Total runtime of tasks: ${span(taskSeconds)}`,
    `Wall time: ${span(seconds)}`,
    `Makespan: ${span(makespan)}`,
    `Throughput: ${ratio(summary.done - summary.doneEarlier, makespan)} tasks/second`,
    `Bytes sent to workers: ${meters.bytesSent}`,
    `Bytes received from workers: ${meters.bytesReceived}`,
    `File descriptor cache hit rate: ${meters.targetHitRate().toFixed(6)}`,
  ];
}
