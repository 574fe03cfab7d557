// The same graph, written for drover and for its peers.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { type Completion, streamOf } from "../../src/engine/worker/runner.ts";

export interface Shape {
  readonly tasks: number;
  parentsOf(task: number): number[];
}

const LINES_PER_WRITE = 50_000;
const SUCCESS_WITH_OUTPUT: Completion = { status: 0, stdout: streamOf("case 123456: converged, energy -1027.53381\n") };
const LAYER_WIDTH = 1000;

export function independent(tasks: number): Shape {
  return { tasks, parentsOf: () => [] };
}

export function chain(tasks: number): Shape {
  return { tasks, parentsOf: (task) => task === 0 ? [] : [task - 1] };
}

/** Below the first layer each task has two parents in the layer above, so there are twice as many edges as tasks. */
export function layered(tasks: number): Shape {
  return {
    tasks,
    parentsOf(task) {
      if (task < LAYER_WIDTH) return [];
      const column = task % LAYER_WIDTH;
      return [task - LAYER_WIDTH, task - column - LAYER_WIDTH + (7 * column + 1) % LAYER_WIDTH];
    },
  };
}

export function fanOut(tasks: number): Shape {
  return { tasks, parentsOf: (task) => task === 0 ? [] : [0] };
}

export function fanIn(tasks: number): Shape {
  return { tasks, parentsOf: (task) => task < tasks - 1 ? [] : Array.from({ length: task }, (_, parent) => parent) };
}

/** Writes the header, and then for each section its text for every task. */
export function writeSections(
  path: string,
  tasks: number,
  header: string,
  ...sections: ((task: number) => string)[]
): void {
  const fd = openSync(path, "w");
  writeFileSync(fd, header);
  for (const section of sections) {
    for (let first = 0; first < tasks; first += LINES_PER_WRITE) {
      const length = Math.min(LINES_PER_WRITE, tasks - first);
      writeFileSync(fd, Array.from({ length }, (_, at) => section(first + at)).join(""));
    }
  }
  closeSync(fd);
}

function parentNames(shape: Shape, task: number): string {
  return shape.parentsOf(task).map((parent) => ` t${parent}`).join("");
}

export function writeDag(path: string, shape: Shape, commandOf = (_task: number): string => "/bin/true"): void {
  writeSections(
    path,
    shape.tasks,
    "",
    (task) => `TASK t${task} ${commandOf(task)}\n`,
    (task) => shape.parentsOf(task).map((parent) => `EDGE t${parent} t${task}\n`).join(""),
  );
}

/** No target is ever made, so every run does all the work. Use `make -rs`, which spares it the built-in rules. */
export function writeMakefile(shape: Shape): void {
  const rule = (task: number): string => `\nt${task}:${parentNames(shape, task)}\n\t/bin/true`;
  writeSections("Makefile", shape.tasks, "all:", (task) => ` t${task}`, rule);
}

/** The target `nothing` makes ninja load the graph and do no more. */
export function writeNinjaFile(shape: Shape): void {
  const header = "rule run\n  command = /bin/true\nbuild nothing: phony\n";
  writeSections("build.ninja", shape.tasks, header, (task) => `build t${task}: run${parentNames(shape, task)}\n`);
}

/** How a task ends that starts no process but stands for one that prints a line. */
export function successWithOutput(): Completion {
  return SUCCESS_WITH_OUTPUT;
}
