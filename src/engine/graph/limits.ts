// The sizes that `--limit` gives to a graph's counted limits.
import type { Graph } from "./graph.ts";
import type { Amounts } from "./task.ts";

/** They win over the input's own. */
export function setLimits(graph: Graph, sizes: Amounts = {}): void {
  for (const [name, size] of Object.entries(sizes)) graph.limits.set(name, size);
}

/** Warnings for names that only one side has, since a misspelt one would quietly limit nothing. */
export function unmatchedLimits(graph: Graph, sizes: Amounts = {}): string[] {
  const used = new Set(graph.requests.flatMap(({ uses = {} }) => Object.keys(uses)));
  return [
    ...Array.from(
      used.difference(graph.limits),
      (name) => `tasks use ${name}, which has no limit; give --limit ${name}=N`,
    ),
    ...Object.keys(sizes).filter((name) => !used.has(name)).map((name) => `no task uses the limit ${name}`),
  ];
}
