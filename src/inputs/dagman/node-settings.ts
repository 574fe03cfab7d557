// The lines of a DAG file that say something of a node, or of ALL_NODES.
import { quoted } from "../problems.ts";
import type { NodeDefinition, NodeScript } from "./dag.ts";
import { type Ignored, refuse } from "./sources.ts";
import { keywordOf, type Words } from "./words.ts";

export interface NodeSetting {
  readonly name: string;
  apply(node: NodeDefinition): void;
}

const A_NODE = "a node's name";
const AN_EXIT_CODE = "an exit code";
const DEBUG_STREAMS: Record<string, NonNullable<NodeScript["debug"]>["streams"]> = {
  STDOUT: ["stdout"],
  STDERR: ["stderr"],
  ALL: ["stdout", "stderr"],
};

function setting(name: string, values: Partial<NodeDefinition>): NodeSetting {
  return { name, apply: (node) => void Object.assign(node, values) };
}

function vars(words: Words): NodeSetting {
  const name = words.need(A_NODE);
  const list = words.take("APPEND") ? "appended" : (words.take("PREPEND"), "prepended");
  const pairs = words.pairs();
  return { name, apply: (node) => void (node[list] = node[list]?.concat(pairs) ?? pairs) };
}

function debugOption(words: Words): NodeScript["debug"] {
  const file = words.need("a file"), type = words.need("STDOUT, STDERR or ALL");
  const streams = DEBUG_STREAMS[keywordOf(type)];
  return streams ? { file, streams } : refuse(words.place, `expected STDOUT, STDERR or ALL, not ${quoted(type)}`);
}

function script(words: Words, ignored: Ignored): NodeSetting {
  let defer: NodeScript["defer"], debug: NodeScript["debug"];
  for (;;) {
    if (words.take("DEFER")) defer = { code: words.integer(AN_EXIT_CODE), seconds: words.integer("seconds", 0) };
    else if (words.take("DEBUG")) debug = debugOption(words);
    else break;
  }
  const when = words.need("PRE or POST"), keyword = keywordOf(when);
  if (!/^(PRE|POST|HOLD)$/.test(keyword)) refuse(words.place, `expected PRE or POST, not ${quoted(when)}`);
  const name = words.need(A_NODE);
  const argv = [words.need("a program"), ...words.rest().match(/\S+/g) ?? []];
  if (keyword === "HOLD") ignored.add("no job is ever held", "SCRIPT HOLD", words.place);
  return setting(name, keyword === "HOLD" ? {} : { [keyword.toLowerCase()]: { argv, defer, debug } });
}

function retry(words: Words): NodeSetting {
  const name = words.need(A_NODE), count = words.integer("a number of retries", 0);
  const unlessExit = words.take("UNLESS_EXIT") ? words.integer(AN_EXIT_CODE) : undefined;
  return setting(name, { retry: { count, unlessExit } });
}

function abort(words: Words): NodeSetting {
  const name = words.need(A_NODE), code = words.integer(AN_EXIT_CODE);
  return setting(name, { abort: { code, dagCode: words.take("RETURN") ? words.integer(AN_EXIT_CODE, 0, 255) : code } });
}

/** By keyword. Each reads the rest of its line. */
export const NODE_SETTINGS: ReadonlyMap<string, (words: Words, ignored: Ignored) => NodeSetting> = new Map([
  ["SCRIPT", script],
  ["VARS", vars],
  ["RETRY", retry],
  ["ABORT_DAG_ON", abort],
  ["PRE_SKIP", (words) => setting(words.need(A_NODE), { preSkip: words.integer(AN_EXIT_CODE) })],
  ["PRIORITY", (words) => setting(words.need(A_NODE), { priority: words.integer("a priority") })],
  ["CATEGORY", (words) => setting(words.need(A_NODE), { category: words.need("a category") })],
  ["DONE", (words) => setting(words.need(A_NODE), { isDone: true })],
]);
