// The work of `drover eval`.
import { Refusal } from "../../base/errors.ts";
import { printError, printLine, printWarning } from "../../base/print.ts";
import { evaluateText } from "../../languages/jdl/eval.ts";
import { loadResources } from "../../sites/catalog.ts";
import type { QueueCandidate } from "../../sites/site.ts";
import { findCandidates } from "../../sites/jobs/candidates.ts";
import { activeJobs } from "../../sites/jobs/store.ts";

/** A name gives the site's default queue. */
async function findCandidate(site: string, file: string | undefined): Promise<QueueCandidate> {
  const resources = await loadResources(file),
    isWanted = (name: string): boolean => name.toLowerCase() === site.toLowerCase();
  const asked = site.includes("/") ? resources : resources.filter(({ name }) => isWanted(name));
  const found = (await findCandidates(asked, activeJobs())).find(({ name, id }) => isWanted(name) || isWanted(id));
  if (!found) {
    throw new Refusal(`there is no site '${site}'; the sites are ${resources.map(({ name }) => name).join(", ")}`);
  }
  if (found.survey.problem) printWarning(`${found.name} counts as Closed: ${found.survey.problem}`);
  return found;
}

export async function evalCommand(
  expression: string,
  { site, resources, json }: { site?: string; resources?: string; json?: boolean },
): Promise<void> {
  const candidate = site === undefined ? undefined : await findCandidate(site, resources);
  const result = evaluateText(expression, candidate);
  for (const warning of result.warnings) printError(`${warning}\n`);
  printLine(json ? result.json : result.text);
}
