// Reads the file that `drover add` is given. Whether its tasks suit the workflow is for the run to say.
import { Buffer } from "node:buffer";
import { sizeLimit } from "../base/read-file.ts";
import { Finding } from "../engine/graph/core.ts";
import { Graph } from "../engine/graph/graph.ts";
import { JOIN_PROGRAM } from "../engine/graph/task.ts";
import type { Addition, NewEdge } from "../engine/requests/requests.ts";
import { parseDag } from "./dag/dag.ts";
import { readIfList } from "./sweep/front-end.ts";
import { Recording, withInput } from "./sweep/input.ts";

const ADDITION_LIMIT = sizeLimit(32, "one addition; add the tasks in parts");

export interface AdditionFile extends Addition {
  readonly name: string;
  readonly warnings: readonly string[];
}

/** The ids that EDGE lines name and no TASK line declares. */
function outsideIds(text: Uint8Array): Set<string> {
  const { core } = new Graph(), ids = new Set<string>();
  core.onFinding = (kind, _, id) => void (kind === Finding.unknownTask && ids.add(id));
  core.exports.scanDag(core.post(text), 1);
  core.exports.finishDag();
  return ids;
}

function readDagAddition(text: Buffer, name: string): AdditionFile {
  // With a stand-in for each task from outside, the file is a whole DAG and gets the messages that any DAG gets.
  const outside = outsideIds(text);
  const standIns = Array.from(outside, (id) => `\nTASK ${id} ${JOIN_PROGRAM}`).join("");
  const { graph, spec, optionWords, warnings = [] } = parseDag(Buffer.concat([text, Buffer.from(standIns)]), name);
  const tasks = Array.from({ length: graph.size - outside.size }, (_, task) => (
    { id: graph.id(task), argv: spec(task).argv, options: optionWords(task), line: graph.lineOf(task) }
  ));
  const edges: NewEdge[] = [];
  for (let parent = 0; parent < graph.size; parent++) {
    const lines = graph.edgeLines(parent);
    graph.children(parent).forEach((child, at) => edges.push([graph.id(parent), graph.id(child), lines[at]]));
  }
  return { name, tasks, edges, warnings };
}

/** `format` is "dag" or "list". Without it, the content decides as it does for `drover run`. */
export function readAddition(path: string, format: string | undefined): AdditionFile {
  return withInput(path, (input) => {
    const { name } = input, recording = new Recording(input);
    const list = readIfList((use) => use(recording.rewound()), {}, format);
    if (!list) return readDagAddition(recording.all(), name);
    const { graph, warnings = [] } = list;
    const tasks = Array.from(
      { length: graph.size },
      (_, task) => ({ id: graph.id(task), command: list.namesOf!(task)[0] }),
    );
    return { name, tasks, edges: [], warnings };
  }, ADDITION_LIMIT);
}
