// The work of `drover list-match`.
import process from "node:process";
import { ExitCode } from "../../base/errors.ts";
import { onceEach, printError, printJson, printLine, printMessage, printWarning } from "../../base/print.ts";
import { formatTable, printable } from "../../base/table.ts";
import { loadJdl } from "../../languages/jdl/load.ts";
import type { Match } from "../../languages/jdl/match.ts";
import { loadResources } from "../../sites/catalog.ts";
import type { QueueCandidate } from "../../sites/site.ts";
import { matchNodes } from "../../sites/jobs/candidates.ts";

function matchAsJson({ matches, refused }: Match<QueueCandidate>): object {
  return {
    matches: matches.map(({ candidate, rank }) => ({ site: candidate.name, id: candidate.id, rank })),
    refused: refused.map(({ candidate, clause, value }) => ({ site: candidate.name, id: candidate.id, clause, value })),
  };
}

function printMatch(
  { matches, refused, misnamed }: Match<QueueCandidate>,
  node: string | undefined,
  ranks: boolean,
): void {
  const rows = matches.map((
    { candidate, rank },
  ) => [candidate.name, candidate.id, ...ranks ? [`${rank ?? "none"}`] : []]);
  if (rows.length > 0) {
    if (node !== undefined) printLine(`${printable(node)}:`);
    return printLine(formatTable(node === undefined ? rows : rows.map((row) => ["", ...row])));
  }
  printMessage(printable(`no site matches${node === undefined ? "" : ` ${node}`}${misnamed ? `: ${misnamed}` : ""}`));
  for (const { candidate, clause, value } of refused) {
    printError(`  ${printable(`${candidate.name} (${candidate.id}): ${clause} is ${value}`)}\n`);
  }
}

export async function listMatchCommand(
  file: string,
  options: { resources?: string; json?: boolean; rank?: boolean; ignoreRequirements?: boolean },
): Promise<void> {
  const plan = loadJdl(file, { requireFiles: false, ignoreRequirements: options.ignoreRequirements });
  for (const line of [...plan.notices, ...plan.warnings]) printError(`${line}\n`);
  const warn = onceEach(printWarning), nodes = [];
  for await (const { name, match } of matchNodes(plan, await loadResources(options.resources), warn)) {
    if (match.matches.length === 0) process.exitCode = ExitCode.failed;
    if (options.json) nodes.push({ name, ...matchAsJson(match) });
    else printMatch(match, plan.kind === "job" ? undefined : name, options.rank ?? false);
  }
  if (options.json) printJson(plan.kind === "job" ? nodes[0] : { nodes });
}
