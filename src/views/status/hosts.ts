// The hosts of an elastic run as they come and go, and the tasks that wait for one.
import { formatTime } from "../../base/time-of-day.ts";
import { formatTable, printable } from "../../base/table.ts";
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import type { Shortage } from "../../engine/coordinator/events.ts";
import type { History } from "../history/history.ts";
import { describeResources } from "../history/phrases.ts";
import type { Stay } from "../history/terms.ts";

const PRESENT_SHOWN = 10;
const DEPARTURES_SHOWN = 5;

function staysOf({ lastRun }: History): Stay[] {
  return [...lastRun?.stays?.values() ?? []];
}

export function shortagesOf({ liveRun }: History): readonly Shortage[] {
  return liveRun?.demand?.shortages ?? [];
}

/** The coordinator names one task of each shortage. The others are known by asking for the same. */
export function shortageOf(history: History, task: number): Shortage | undefined {
  const { graph, now } = history, request = graph.requestOf(task);
  const outlastsHosts = staysOf(history).every(({ left, deadline = Infinity }) =>
    left !== undefined || deadline < now + graph.runtimeOf(task)
  );
  return shortagesOf(history).find((shortage) =>
    shortage.example === graph.id(task) ||
    (shortage.seconds
      ? outlastsHosts && !history.specOf(task)?.options.restartable
      : (["cpus", "memory", "gpus"] as const).every((key) => shortage[key] === request[key]) &&
        (shortage.pool ?? undefined) === request.pool)
  );
}

export function staysJson(history: History): object[] {
  return staysOf(history).map(({ host: { isPrivate: _, ...host }, pid, jobId = null, joined, ...stay }) => {
    const { left = null, cause = null, deadline = null, isCoordinator } = stay;
    return { ...host, pid, jobId, joined, left, cause, deadline, isCoordinator };
  });
}

export function describeShortages(history: History): string {
  return shortagesOf(history).map(({ tasks, example, waitsFor }) =>
    printable(
      `${tasks > 1 ? `${counted(tasks, "task")}, such as ${example}, wait` : `${example} waits`} for ${waitsFor}`,
    )
  ).join("\n");
}

export function describeStays(history: History): string {
  const { liveRun, now } = history, stays = staysOf(history);
  if (stays.length === 0) return "";
  const present = stays.filter(({ left }) => left === undefined);
  const gone = stays.filter(({ left }) => left !== undefined).sort((one, other) => other.left! - one.left!);
  const when = (time: number): string => liveRun ? `${formatDuration(Math.max(0, now - time))} ago` : formatTime(time);
  const story = ({ joined, left, cause, deadline, isCoordinator }: Stay): string => {
    if (left !== undefined) {
      const after = `${when(left)}, after ${formatDuration(left - joined)}`;
      return cause === "lost" ? `lost ${after}` : `left ${after}: ${cause}`;
    }
    const timeLeft = liveRun && deadline !== undefined && `${formatDuration(Math.max(0, deadline - now))} left`;
    return [`joined ${when(joined)}`, timeLeft, liveRun && isCoordinator && "coordinates"].filter(Boolean).join(", ");
  };
  const rows = [...present.slice(0, PRESENT_SHOWN), ...gone.slice(0, DEPARTURES_SHOWN)].map((stay) => [
    "",
    stay.host.name,
    stay.jobId ? `job ${stay.jobId}` : `process ${stay.pid}`,
    describeResources(stay.host),
    story(stay),
  ]);
  const tally = `${formatCount(present.length)} ${liveRun ? "present" : "at the end"}, ${
    formatCount(gone.length)
  } gone`;
  const more = stays.length > rows.length ? `\n  and ${formatCount(stays.length - rows.length)} more` : "";
  return `Hosts (${tally}):\n${formatTable(rows)}${more}`;
}
