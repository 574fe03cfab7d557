// A line of a command list that runs a WASI module. No shell can do that, so the simple forms are read here.
import { plainWords } from "../../base/shell.ts";
import type { StreamFiles, TaskSpec } from "../../engine/graph/task.ts";
import { isModule, WASI_RUNNER } from "../../runners/wasi/order.ts";

const WORD = String.raw`(?:[^\s'"<>;&|()]|'[^']*'|"[^"]*")+`;
const PROGRAM = new RegExp(String.raw`^(?:(?:\w+=(?:${WORD})?|--input(?:=|\s+)${WORD})\s+)*(${WORD})`);
const TOKEN = new RegExp(String.raw`\s*(?:(<|2>|(?<!\s\d)>)\s*)?(${WORD})`, "gy");
const STREAMS: Record<string, keyof StreamFiles> = { "<": "stdin", ">": "stdout", "2>": "stderr" };

export const MODULE_LINE_PROBLEM = "no shell reads a line that runs a WASI module; write it as " +
  "[NAME=value] [--input PATH] MODULE.wasm [words] [< in] [> out] [2> err], with $, * and the like in ' '";

export function runsModule(line: string): boolean {
  if (line.startsWith("--input")) return true;
  return line.includes(".wasm") && isModule(PROGRAM.exec(line)?.[1]?.replace(/['"]/g, "") ?? "");
}

/** Undefined if it would take a shell to read the line. */
export function moduleSpec(line: string): TaskSpec | undefined {
  const argv: string[] = [];
  const payload: Record<string, string> = {};
  let length = 0;
  for (const [token, operator, text] of line.matchAll(TOKEN)) {
    const word = plainWords(text!)?.[0];
    if (word === undefined) return undefined;
    if (operator) payload[STREAMS[operator]!] = word;
    else argv.push(word);
    length += token.length;
  }
  const [env, inputs]: [Record<string, string>, string[]] = [{}, []];
  for (let prefix; (prefix = /^(?:(\w+|--input)=(.*)|--input)$/.exec(argv[0] ?? ""));) {
    const [, name = "--input", value = argv.splice(1, 1)[0] ?? ""] = prefix;
    argv.shift();
    if (name === "--input") inputs.push(value);
    else env[name] = value;
  }
  if (line.slice(length).trim() !== "" || inputs.includes("") || !isModule(argv[0] ?? "")) return undefined;
  return { argv, options: { env, inputs }, runner: WASI_RUNNER, payload };
}
