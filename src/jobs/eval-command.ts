// The work of `drover eval`.
import { printError, printLine } from "../base/print.ts";
import { evaluateText } from "../jdl/eval.ts";

export async function evalCommand(
  expression: string,
  { site, resources, json }: { site?: string; resources?: string; json?: boolean },
): Promise<void> {
  const candidate = site === undefined
    ? undefined
    : await (await import("./site-commands.ts")).findCandidate(site, resources);
  const result = evaluateText(expression, candidate);
  for (const warning of result.warnings) printError(`${warning}\n`);
  printLine(json ? result.json : result.text);
}
