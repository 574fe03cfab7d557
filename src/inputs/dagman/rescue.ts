// The rescue files that DAGMan itself has left: FILE.rescue001 and so on.
import { basename, dirname, join } from "node:path";
import { isFolder, listFolder } from "../../base/file-names.ts";
import type { EarlierWork } from "../../engine/graph/workflow.ts";
import { quoted } from "../problems.ts";
import type { FlatDag } from "./flatten.ts";
import { Lines, pathFrom, readSource, refuse } from "./sources.ts";
import { Words } from "./words.ts";

const RESCUE_SUFFIX = /\.rescue\d{3}$/;

/** Each folder is listed once, however many sub-DAGs it holds. */
function latestRescueOf(path: string, listings: Map<string, string[]>): string | undefined {
  const folder = dirname(path);
  if (!listings.has(folder)) {
    listings.set(folder, isFolder(folder) ? listFolder(folder).filter((name) => RESCUE_SUFFIX.test(name)).sort() : []);
  }
  const name = listings.get(folder)!.findLast((each) => each.replace(RESCUE_SUFFIX, "") === basename(path));
  return name && join(folder, name);
}

/** Its RETRY lines give the tries that were left. DAGMan's default is to give all of them again. */
function doneNamesIn(path: string): string[] {
  const lines = new Lines(path, readSource(path).text), names: string[] = [];
  for (let line; (line = lines.next()) !== undefined;) {
    const words = new Words(line, lines), keyword = words.keyword();
    if (keyword === "DONE") names.push(words.need("a node's name"));
    else if (keyword !== "RETRY") refuse(lines, `a rescue file holds DONE and RETRY lines, not ${quoted(line)}`);
  }
  return names;
}

/** What the latest rescue files of the DAG and of its unfinished sub-DAGs list as done. */
export function dagmanRescueOf(path: string, dag: FlatDag): EarlierWork | undefined {
  const listings = new Map<string, string[]>(), file = latestRescueOf(path, listings);
  if (file === undefined) return undefined;
  const ids = new Set(doneNamesIn(file));
  for (const { name, definition } of dag.nodes) {
    if (definition?.isDone) ids.add(name);
    if (definition?.kind !== "subdag" || ids.has(name)) continue;
    const inner = latestRescueOf(pathFrom(definition.folder, definition.source as string), listings);
    for (const done of inner ? doneNamesIn(inner) : []) ids.add(`${name}+${done}`);
  }
  dag.nodes.forEach(({ name, definition }, at) => {
    if (!definition && dag.parentsOf(at).every((parent) => ids.has(dag.nodes[parent]!.name))) ids.add(name);
  });
  return { file, ids };
}
