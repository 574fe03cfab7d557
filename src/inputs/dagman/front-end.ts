// `drover run` for a DAGMan file, and for a submit file alone.
import { existsSync } from "node:fs";
import { relative } from "node:path";
import { crc32 } from "node:zlib";
import type { Refusal } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { withoutCollections } from "../../engine/graph/garbage.ts";
import { type DefaultRequest, Graph, State } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { Controller, FrontEnd } from "../../engine/run/front-end.ts";
import { statePaths } from "../../engine/state/paths.ts";
import { quoted } from "../problems.ts";
import { DagController } from "./controller.ts";
import { readDagFile } from "./dag-reader.ts";
import type { NodeDefinition } from "./dag.ts";
import { FlatDag } from "./flatten.ts";
import { CondorNode, TaskSet } from "./node.ts";
import { previewParts } from "./preview.ts";
import { dagmanRescueOf } from "./rescue.ts";
import { MissingFile, readSource } from "./sources.ts";
import { CondorTasks } from "./tasks.ts";

/** Where relative paths start. A view may be called from another folder than the run was. */
function startOf({ folder = "." }: DefaultRequest): string {
  return relative(".", folder) || ".";
}

function loadSubmitFile(path: string, defaults: DefaultRequest): Workflow {
  const { checksum } = readSource(path), tasks = new CondorTasks(new Graph(defaults)), { graph } = tasks;
  const folder = startOf(defaults);
  const definition: NodeDefinition = {
    kind: "job",
    name: "",
    file: path,
    line: 1,
    folder,
    source: folder === "." ? path : relative(folder, path),
  };
  const node = new CondorNode(-1, "", definition, new TaskSet(graph), 1, undefined, 0), problem = tasks.read(node);
  if (problem) throw problem;
  tasks.addProcesses(node, undefined, (number) => `${node.cluster}.${number}`);
  graph.analyse();
  return {
    graph,
    spec: (task) => tasks.spec(task),
    digest: checksum,
    // The digest covers neither includes nor lists of items.
    findStale: (asked, past) => past.findEdited(asked),
    warnings: [...tasks.ignored.takeNotes(), ...graph.size === 0 ? [`${path} queues no process`] : []],
  };
}

/** Many nodes share a submit file, and the fault may come from the VARS of one. */
function blaming({ name, definition: { file, line, prepended, appended } }: CondorNode, problem: Refusal): Refusal {
  if (problem instanceof MissingFile || !(prepended || appended)) return problem;
  problem.message += `\n${file}:${line}: that is with the VARS of node ${quoted(name)}`;
  return problem;
}

function loadDagman(path: string, name: string, defaults: DefaultRequest, isRun: boolean): [Workflow, Controller] {
  const tasks = new CondorTasks(new Graph(defaults)), { graph } = tasks;
  const { dag: file, checksums } = readDagFile(path, startOf(defaults), tasks.ignored), dag = new FlatDag(file);
  const earlierWork = dagmanRescueOf(path, dag), missing: string[] = [];
  // A workflow that has begun may have cleared away the files of its finished nodes.
  const hasBegun = earlierWork !== undefined || existsSync(statePaths(name).rescue);
  const root = tasks.addDag(dag, undefined, (node, problem) => {
    if (!(problem instanceof MissingFile) || !(node.followsOthers || hasBegun)) throw blaming(node, problem);
    if (!hasBegun) missing.push(problem.message);
  });
  const warnings = isRun ? [] : previewParts(tasks, ({ task }) => earlierWork?.ids.has(graph.id(task)) ?? false);
  const more = missing.length > 1 ? ` (and likewise for ${counted(missing.length - 1, "more node")})` : "";
  if (missing.length > 0) warnings.push(`${missing[0]}; it must be there when the node's turn comes${more}`);
  graph.analyse();
  // A preview gives tasks parents that they do not have in a run.
  const isComparable = (task: number): boolean => isRun || (task < root.tasks.length && !tasks.nodeOf(task)?.parts);
  const workflow: Workflow = {
    graph,
    spec: (task) => tasks.spec(task),
    digest: crc32(new Uint32Array(checksums)),
    // The digest covers no submit file, since a run may write those.
    findStale: (asked, past) => past.findEdited(Iterator.from(asked).filter(isComparable)),
    warnings: [...tasks.ignored.takeNotes(), ...warnings],
    nodeCount: dag.nodeCount,
    earlierWork,
    finalTask: root.final?.task,
    ownerOf: (id) => tasks.ownerOf(id),
    fit(): Promise<void> {
      if (isRun && root.final && graph.stateOf(root.final.task) === State.waiting) graph.hold(root.final.task);
      return Promise.resolve();
    },
  };
  return [workflow, new DagController(tasks, root)];
}

export function condorFrontEnd(kind: "dagman" | "condor-submit", path: string, name: string): FrontEnd {
  let controller: Controller | undefined;
  return {
    name,
    source: { kind, path },
    load(defaults, purpose): Workflow {
      if (kind === "condor-submit") return loadSubmitFile(path, defaults);
      const loaded = withoutCollections(() => loadDagman(path, name, defaults, purpose === "run"));
      controller = loaded[1];
      return loaded[0];
    },
    get controller(): Controller | undefined {
      return controller;
    },
  };
}
