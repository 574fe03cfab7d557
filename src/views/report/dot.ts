// A workflow as GraphViz DOT: a node for each task or, folded, for each program.
import { printable } from "../../base/table.ts";
import { counted, formatCount } from "../../base/units.ts";
import { shorten } from "../../base/wording.ts";
import type { TaskAnnotations } from "../../engine/graph/task.ts";
import { programName } from "../history/runs.ts";
import { type ShownState, type Snapshot, TASK_STATES } from "../history/snapshot.ts";
import type { Write } from "./exports.ts";

/** Past these, `dot` takes minutes and its picture cannot be read. */
const MOST_TASKS = 300;
const MOST_EDGES = 1500;
const MOST_PROGRAMS = 60;
const LONGEST_LABEL = 80;
/** The least share of a folded node that a state gets, so that one failure among a million shows. */
const THINNEST_STRIPE = 0.05;

const FILLS: Record<ShownState, string> = {
  waiting: "#f1f3f5",
  done: "#b2f2bb",
  running: "#a5d8ff",
  failed: "#ff8787",
  blocked: "#ffd8a8",
  interrupted: "#fff3bf",
};

/** `dot` reads backslashes and HTML entities inside quotes. */
function quoted(...lines: string[]): string {
  const escaped = lines.map((line) =>
    printable(shorten(line, LONGEST_LABEL)).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;")
  );
  return `"${escaped.join("\\n")}"`;
}

function linkStyle(parentId: string, { hardLinks, fileLinks = [] }: TaskAnnotations): string {
  const paths = fileLinks.filter(([id]) => id === parentId).map(([, path]) => path);
  const label = paths.length > 0 ? `, label=${quoted(...paths)}` : "";
  return ` [style=${hardLinks?.includes(parentId) ? "solid" : "dashed"}${label}]`;
}

function writeTasks(snapshot: Snapshot, hasStates: boolean, write: Write): void {
  const { history, history: { graph, size } } = snapshot;
  const isPlain = (id: string): boolean => id.length <= LONGEST_LABEL && /^[\w.:/+=@-]+$/.test(id);
  // No id has a space, so the made-up names are free.
  const nameOf = (task: number, id: string = graph.id(task)): string => isPlain(id) ? `"${id}"` : `"task ${task}"`;
  const annotationsOf = (task: number): TaskAnnotations => history.annotationsOf(graph.id(task)) ?? {};
  const groups = new Map<string, string[]>();
  for (let task = 0; task < size; task++) {
    const [id, state] = [graph.id(task), snapshot.stateOf(task)];
    const { label, note, command, group, isLocal, isJunction } = annotationsOf(task);
    const fill = hasStates ? `, fillcolor="${FILLS[state]}", class="${state}"` : "";
    const shape = isJunction ? ", shape=point, width=0.15" : isLocal ? ", style=filled" : "";
    const about = [command ?? programName(history.programOf(task)), ...note ? [note] : [], ...hasStates ? [state] : []];
    write(
      `  ${nameOf(task, id)} [label=${quoted(...label ? [label] : [], id)}, tooltip=${
        quoted(...about)
      }${fill}${shape}];\n`,
    );
    if (group && !groups.has(group)) groups.set(group, []);
    if (group) groups.get(group)!.push(nameOf(task, id));
  }
  [...groups].forEach(([group, names], at) =>
    write(`  subgraph cluster${at} { label=${quoted(group)}; color="#868e96"; ${names.join("; ")}; }\n`)
  );
  for (let task = 0; task < size; task++) {
    for (const child of graph.children(task)) {
      const style = history.isTypeScript ? linkStyle(graph.id(task), annotationsOf(child)) : "";
      write(`  ${nameOf(task)} -> ${nameOf(child)}${style};\n`);
    }
  }
}

interface Fold {
  readonly number: number;
  readonly counts: Map<ShownState, number>;
  readonly edges: Map<Fold, number>;
  size: number;
}

function foldByProgram(snapshot: Snapshot): Map<string, Fold> {
  const { history, history: { graph, size } } = snapshot;
  const folds = new Map<string, Fold>();
  const foldOf = Array.from({ length: size }, (_, task) => {
    let name = programName(history.programOf(task));
    if (folds.size >= MOST_PROGRAMS && !folds.has(name)) name = "(other programs)";
    if (!folds.has(name)) folds.set(name, { number: folds.size, counts: new Map(), edges: new Map(), size: 0 });
    const [fold, state] = [folds.get(name)!, snapshot.stateOf(task)];
    fold.size++;
    fold.counts.set(state, (fold.counts.get(state) ?? 0) + 1);
    return fold;
  });
  foldOf.forEach(({ edges }, task) => {
    for (const child of graph.children(task)) edges.set(foldOf[child]!, (edges.get(foldOf[child]!) ?? 0) + 1);
  });
  return folds;
}

function stripes({ counts, size }: Fold, states: ShownState[]): string {
  const free = 1 - THINNEST_STRIPE * states.length;
  // The last stripe takes what is left.
  return states.map((state, at) =>
    at === states.length - 1
      ? FILLS[state]
      : `${FILLS[state]};${(THINNEST_STRIPE + free * counts.get(state)! / size).toFixed(3)}`
  ).join(":");
}

function writeFolds(snapshot: Snapshot, hasStates: boolean, write: Write): void {
  const folds = foldByProgram(snapshot);
  for (const [name, fold] of folds) {
    const states = hasStates ? TASK_STATES.filter((state) => fold.counts.has(state)) : [];
    const tally = states.map((state) => `${formatCount(fold.counts.get(state)!)} ${state}`);
    const label = quoted(name, counted(fold.size, "task"), ...tally);
    const fill = hasStates
      ? `, style=${states.length > 1 ? "striped" : "filled"}, fillcolor="${stripes(fold, states)}"`
      : "";
    write(`  program${fold.number} [label=${label}${fill}];\n`);
  }
  for (const { number, edges } of folds.values()) {
    for (const [child, count] of edges) {
      write(`  program${number} -> program${child.number} [label=" ${formatCount(count)}"];\n`);
    }
  }
}

/** Folds a large graph unless told otherwise. */
export function writeDot(snapshot: Snapshot, fold: boolean | undefined, write: Write): void {
  const { history: { graph, size, subject }, counts } = snapshot;
  const hasStates = snapshot.history.lastRun !== undefined || snapshot.history.hasRescue;
  const tally = TASK_STATES.filter((state) => hasStates && counts[state] > 0).map((state) =>
    `${formatCount(counts[state])} ${state}`
  );
  write(
    "digraph workflow {\n" +
      `  graph [label=${
        quoted(subject.name, tally.join(", ") || counted(size, "task"))
      }, labelloc=t, fontname=Helvetica];\n` +
      `  node [shape=box, style="rounded,filled", fillcolor="${FILLS.waiting}", color="#868e96", fontname=Helvetica];\n` +
      '  edge [color="#868e96", fontname=Helvetica, fontsize=10];\n',
  );
  (fold ?? (size > MOST_TASKS || graph.edgeCount > MOST_EDGES) ? writeFolds : writeTasks)(snapshot, hasStates, write);
  write("}\n");
}
