// The graph of a workflow that grows as it runs, as its last run left it in the journal.
import { Graph } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { scanJournal } from "../../engine/state/journal-frames.ts";
import { attemptRecord, Frame } from "../../engine/state/journal-records.ts";
import { scanTaskList } from "../../engine/state/task-list.ts";

/**
 * A task that was added during the run waited for what the workflow had awaited. The journal does not say what that
 * was, so it is taken to be the task that succeeded last before. Also finds what each task asked for.
 */
function replay(journal: string, graph: Graph, firstAdded: (task: number) => boolean): (TaskOptions | "instant")[] {
  const requests: (TaskOptions | "instant")[] = [];
  let awaited: (number | undefined)[] = [];
  let isListed = new Uint8Array(graph.size);
  let lastDone: number | undefined;
  scanJournal(realDisk, journal, {
    [Frame.run]: ({ isFresh }) => {
      if (isFresh) [awaited, isListed, lastDone] = [[], new Uint8Array(graph.size), undefined];
    },
    [Frame.tasks]: (rows) => {
      for (const task of rows.flatMap(([id]) => graph.find(id) ?? [])) {
        if (!isListed[task] && !firstAdded(task)) awaited[task] = lastDone;
        isListed[task] = 1;
      }
    },
    [Frame.attempts]: (rows) => {
      for (const { id, host, cpus, memory, gpus, outcome } of rows.map(attemptRecord)) {
        const task = graph.find(id);
        if (task === undefined) continue;
        requests[task] = host < 0 ? "instant" : { cpus, memory, gpus };
        if (outcome === "done") lastDone = task;
      }
    },
  }, { checksAll: false });
  awaited.forEach((parent, task) => parent !== undefined && graph.link(parent, task));
  return requests;
}

/** `start` has the tasks up to the first await. Undefined if the last run lacked some, as with other arguments. */
export function workflowOfLastRun(journal: string, start: Workflow): Workflow | undefined {
  const graph = new Graph(start.graph.defaults);
  const [programs, junctions] = [new Array<string>(), new Set<number>()];
  const taskOf = (id: string): number => graph.find(id) ?? graph.add(id)!;
  scanTaskList(realDisk, journal, ([id, parentIds, program, annotations]) => {
    const task = taskOf(id);
    programs[task] ??= program;
    if (annotations?.isJunction) junctions.add(task);
    for (const parentId of parentIds) graph.link(taskOf(parentId), task);
  });
  const known = new Map<number | undefined, number>();
  for (let task = 0; task < start.graph.size; task++) {
    if (!start.isAdded?.(task)) known.set(graph.find(start.graph.id(task)), task);
  }
  if (graph.size === 0 || known.has(undefined)) return undefined;

  const requests = replay(journal, graph, (task) => known.has(task));
  const spec = (task: number): TaskSpec => {
    if (known.has(task)) return start.spec(known.get(task)!);
    const request = requests[task];
    return { argv: [programs[task] ?? ""], options: typeof request === "object" ? request : {} };
  };
  for (let task = 0; task < graph.size; task++) {
    graph.describe(task, spec(task).options, junctions.has(task) || requests[task] === "instant");
  }
  return graph.analyse() ? undefined : { graph, spec };
}
