import { printError } from "../base/print.ts";
import { checkJdl } from "../languages/jdl/check.ts";

export function checkJdlFile(path: string): { kind: string; tasks: number; edges: number; warnings: string[] } {
  const report = checkJdl(path);
  for (const warning of report.warnings) printError(`${warning}\n`);
  return report;
}
