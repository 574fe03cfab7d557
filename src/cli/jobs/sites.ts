// The work of `drover sites`.
import { printJson, printLine } from "../../base/print.ts";
import { formatTable, printable } from "../../base/table.ts";
import { formatDuration, formatSize } from "../../base/units.ts";
import { loadResources } from "../../sites/catalog.ts";
import { findCandidates } from "../../sites/jobs/candidates.ts";
import { activeJobs } from "../../sites/jobs/store.ts";

export async function sitesCommand(options: { resources?: string; json?: boolean }): Promise<void> {
  const candidates = await findCandidates(await loadResources(options.resources), activeJobs(), { fresh: true });
  if (options.json) {
    return printJson(candidates.map(({ name, id, resource, survey, queue, attributes }) => ({
      name,
      id,
      active: resource.active,
      status: queue?.status ?? "Closed",
      problem: survey.problem ?? null,
      attributes,
    })));
  }
  const rows = candidates.map(({ name, id, resource, queue }) => {
    const start = [
      resource.active && !queue?.isHidden ? name : `${name} (only by name)`,
      id,
      queue?.status ?? "Closed",
    ];
    if (!queue) return [...start, "", "", "", "", ""];
    const limit = queue.wallMinutes === undefined ? "none" : formatDuration(queue.wallMinutes * 60);
    const load = [`${queue.freeCpus}/${queue.totalCpus}`, String(queue.runningJobs), String(queue.waitingJobs)];
    return [...start, ...load, formatSize(queue.memory), limit];
  });
  printLine(
    formatTable([["SITE", "ID", "STATUS", "FREE CPUS", "RUNNING", "WAITING", "MEMORY", "TIME LIMIT"], ...rows]),
  );
  for (const { name, survey } of candidates) {
    if (survey.problem) printLine(printable(`${name} cannot be reached: ${survey.problem}`));
  }
}
