// What a process asks of a host, and how urgent it is.
import { LARGEST_COUNT } from "../../../base/units.ts";
import type { TaskOptions } from "../../../engine/graph/task.ts";
import { isNumber } from "../../../languages/classad/value.ts";
import { quoted } from "../../problems.ts";
import type { SubmitCommand } from "./commands.ts";
import { evaluate } from "./expressions.ts";
import { expand } from "./macros.ts";
import type { SubmittedProcess } from "./process.ts";

const SIZE = /^(\d+\.?\d*|\.\d+)\s*(?:([KMGT])B?)?$/i;
const MEGABYTES: Record<string, number> = { K: 1 / 1024, M: 1, G: 1024, T: 1024 * 1024 };
const ATTRIBUTES = new Map<string, SubmitCommand>([
  ["requestcpus", "request_cpus"],
  ["requestmemory", "request_memory"],
  ["requestgpus", "request_gpus"],
]);

function withoutUnit(command: SubmitCommand, text: string): string {
  const size = command === "request_memory" ? SIZE.exec(text) : null;
  return size ? `${Math.ceil(Number(size[1]) * MEGABYTES[size[2]?.toUpperCase() ?? "M"]!)}` : text;
}

/** Expressions see a job that has not run yet. */
function attributeOf(process: SubmittedProcess, key: string): string | undefined {
  const command = ATTRIBUTES.get(key);
  if (command) return withoutUnit(command, process.get(command) ?? (command === "request_cpus" ? "1" : "undefined"));
  const text = process.lookUp(key === "procid" || key === "clusterid" ? key : `my.${key}`);
  if (text !== undefined) return expand(text, process, process.placeOf("executable"));
  return key === "numjobstarts" ? "0" : undefined;
}

export function amountOf(process: SubmittedProcess, command: SubmitCommand, least = 0): number | undefined {
  const given = process.get(command);
  if (given === undefined || /^undefined$/i.test(given)) return undefined;
  const text = withoutUnit(command, given);
  const valueWith = (usage?: string): ReturnType<typeof evaluate> =>
    evaluate(text, process.placeOf(command), (key) => key === "memoryusage" ? usage : attributeOf(process, key));
  // HTCondor's max({1024, MemoryUsage}) passes over what is undefined.
  const value = /^\d+$/.test(text) ? Number(text) : valueWith() ?? valueWith("0");
  if (isNumber(value) && value >= least && value <= LARGEST_COUNT) return Math.ceil(Number(value));
  return process.refuse(command, `must give a number from ${least} to ${LARGEST_COUNT}, not ${quoted(given)}`);
}

export function requestsOf(process: SubmittedProcess): TaskOptions {
  const cpus = amountOf(process, "request_cpus");
  return {
    cpus: cpus === 0 ? 1 : cpus,
    memory: amountOf(process, "request_memory"),
    gpus: amountOf(process, "request_gpus"),
    priority: amountOf(process, "priority", -LARGEST_COUNT),
    timeout: amountOf(process, "allowed_execute_duration") ?? amountOf(process, "allowed_job_duration"),
  };
}
