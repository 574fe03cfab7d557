// How users name tasks on a command line: by id, by label, by the path of an output, or by a glob of any of these.
import picomatch from "picomatch";
import { shortPath } from "../../base/short-path.ts";
import type { Workflow } from "./workflow.ts";

/** Ids are not paths, so `*` takes slashes and leading dots too. */
const GLOB_OPTIONS = { bash: true, dot: true, nonegate: true, noextglob: true } as const;

export type NamedTasks = Pick<Workflow, "graph" | "namesOf">;

interface NamePattern {
  readonly text: string;
  matches(name: string): boolean;
}

function patternOf(text: string, folder: string): NamePattern {
  // Outputs are known by their shortest path, and `./out/a` or `out/a/` should find `out/a`.
  const path = text && shortPath(text, undefined, folder);
  const isMatch = /[*?[{]/.test(text) ? picomatch([text, path], GLOB_OPTIONS) : undefined;
  return { text, matches: (name) => name === text || name === path || isMatch?.(name) === true };
}

export class TaskMatcher {
  /** The patterns that no task has matched so far. */
  readonly unmatched: Set<string>;
  private readonly patterns: NamePattern[];

  constructor(private readonly workflow: NamedTasks, patterns: readonly string[]) {
    this.unmatched = new Set(patterns);
    this.patterns = Array.from(this.unmatched, (text) => patternOf(text, workflow.graph.files.folder));
  }

  /** The matching tasks from number `first` on. A pattern that is the id of a task means that task alone. */
  find(first: number = 0): Set<number> {
    const { workflow, workflow: { graph } } = this;
    const found = new Set<number>();
    const note = ({ text }: NamePattern, task: number): void => {
      this.unmatched.delete(text);
      if (task >= first) found.add(task);
    };
    const searched = this.patterns.filter((pattern) => {
      const task = graph.find(pattern.text);
      if (task !== undefined) note(pattern, task);
      return task === undefined;
    });
    for (let task = first; task < graph.size && searched.length > 0; task++) {
      const names = [graph.id(task), ...workflow.namesOf?.(task) ?? []];
      for (const file of graph.files.writesOf(task)) names.push(graph.files.pathOf(file));
      for (const pattern of searched) if (names.some(pattern.matches)) note(pattern, task);
    }
    return found;
  }
}
