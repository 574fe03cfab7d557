// The words such as $JOB and $RETURN among the arguments of a PRE or POST script.
import type { NodeScript } from "./dag.ts";
import type { NodeProgress } from "./order.ts";

/** Only a whole word is replaced, as in DAGMan. `valueOf` gets the name in upper case, without its dollar sign. */
export function withMacros(script: NodeScript, valueOf: (name: string) => string | number | undefined): NodeScript {
  const replaced = (word: string): string =>
    `${word.startsWith("$") ? valueOf(word.slice(1).toUpperCase()) ?? word : word}`;
  return { ...script, argv: script.argv.map(replaced) };
}

/** Those that tell a POST script how the node has gone. */
export function resultMacro(
  { preCode = -1, jobCode, processCodes = [] }: NodeProgress,
  name: string,
): string | undefined {
  const codes = processCodes.filter((code) => code !== null).sort((left, right) => left - right);
  const counts = Map.groupBy(codes, (code) => code);
  return new Map<string, unknown>([
    ["RETURN", jobCode],
    ["PRE_SCRIPT_RETURN", preCode],
    ["SUCCESS", jobCode === 0 ? "True" : "False"],
    ["JOB_COUNT", processCodes.length],
    ["JOB_ABORT_COUNT", processCodes.length - codes.length],
    ["EXIT_CODES", [...counts.keys()].join(",")],
    ["EXIT_CODE_COUNTS", [...counts].map(([code, all]) => `${code}:${all.length}`).join(",")],
  ]).get(name)?.toString();
}
