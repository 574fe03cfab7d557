// The edges of a DAG: those in Dependencies, and those that sandbox references imply.
import { formatCount } from "../../base/units.ts";
import { refuse, type SourcePlace } from "../classad/source.ts";
import { type Attribute, bareWord, type Expression } from "../classad/syntax.ts";
import type { Edges } from "./job.ts";
import { MAX_EDGES, MAX_NODES } from "./limits.ts";
import type { PlacedString } from "./reader.ts";

export interface Edge {
  readonly parent: number;
  readonly child: number;
  readonly place: SourcePlace;
}

/** Bounds the search for implied edges that are already declared. Beyond it they are just added, which is harmless. */
const SEARCH_STEPS = 20_000_000;
const LONGEST_CYCLE_SHOWN = 20;
const ENTRY_HINT = "write { parents, children }, each a name or a list of names";

function nameIn(place: Expression): PlacedString {
  const text = place.kind === "literal" && typeof place.value === "string" ? place.value : bareWord(place);
  return text === undefined ? refuse(place, "this is not a node's name", ENTRY_HINT) : { text, place };
}

/** Edges sorted by parent, with a topological order that leaves out the nodes in or below a cycle. */
class SortedEdges {
  readonly edges: Edges;
  readonly order: number[] = [];
  private readonly starts: Int32Array;

  constructor(count: number, keys: number[]) {
    const sorted = Float64Array.from(keys).sort().filter((key, index, all) => key !== all[index - 1]);
    const parents = Int32Array.from(sorted.map((key) => key / MAX_NODES));
    this.edges = { parents, children: Int32Array.from(sorted.map((key) => key % MAX_NODES)) };
    this.starts = new Int32Array(count + 1);
    for (const parent of parents) this.starts[parent + 1]!++;
    const waiting = new Int32Array(count);
    for (const child of this.edges.children) waiting[child]!++;
    for (let node = 0; node < count; node++) {
      this.starts[node + 1]! += this.starts[node]!;
      if (waiting[node] === 0) this.order.push(node);
    }
    for (const node of this.order) {
      for (const child of this.childrenOf(node)) if (--waiting[child]! === 0) this.order.push(child);
    }
  }

  childrenOf(node: number): Int32Array {
    return this.edges.children.subarray(this.starts[node], this.starts[node + 1]);
  }
}

export class EdgeList {
  /** Each edge as one number, which sorts by parent and then child. */
  private readonly keys: number[] = [];
  private readonly places: SourcePlace[] = [];

  constructor(private readonly names: readonly string[]) {}

  addDependencies({ name, expression }: Attribute, indexOf: (name: PlacedString) => number): void {
    if (expression.kind !== "list") refuse(expression, `${name} must be a list`, ENTRY_HINT);
    const isLonePair = expression.items.length === 2 && expression.items.every((item) => item.kind !== "list");
    for (const place of isLonePair ? [expression] : expression.items) {
      if (place.kind !== "list" || place.items.length !== 2) refuse(place, "a dependency needs two sides", ENTRY_HINT);
      const [parents, children] = place.items.map((side) => {
        return (side.kind === "list" ? side.items : [side]).map((item) => indexOf(nameIn(item)));
      });
      this.checkRoom(parents!.length * children!.length, place);
      for (const parent of parents!) for (const child of children!) this.add({ parent, child, place });
    }
  }

  checkRoom(more: number, place: SourcePlace): void {
    if (this.keys.length + more <= MAX_EDGES) return;
    refuse(place, `this makes more than ${formatCount(MAX_EDGES)} edges`, "put a small node between the two groups");
  }

  /** Adds each of `implied` whose parent is not already an ancestor, and refuses a cycle. */
  finish(implied: Edge[], onAdded: (edge: Edge) => void): Edges {
    const declared = this.acyclicGraph();
    const known = this.keys.length;
    const position = new Int32Array(this.names.length);
    declared.order.forEach((node, index) => position[node] = index);
    const reachedFrom = new Int32Array(this.names.length).fill(-1);
    let steps = SEARCH_STEPS;
    for (const [parent, edges] of Map.groupBy(implied, (edge) => edge.parent)) {
      // A node that comes after the last of these children in topological order cannot be an ancestor of any.
      const furthest = edges.reduce((most, edge) => Math.max(most, position[edge.child]!), 0);
      for (const pending = [parent]; pending.length > 0 && steps > 0;) {
        for (const child of declared.childrenOf(pending.pop()!)) {
          steps--;
          if (reachedFrom[child] !== parent && position[child]! < furthest) pending.push(child);
          reachedFrom[child] = parent;
        }
      }
      for (const edge of edges.filter(({ child }) => reachedFrom[child] !== parent)) {
        this.add(edge);
        if (steps > 0) onAdded(edge);
      }
    }
    return (this.keys.length === known ? declared : this.acyclicGraph()).edges;
  }

  private add({ parent, child, place }: Edge): void {
    this.keys.push(parent * MAX_NODES + child);
    this.places.push(place);
  }

  private acyclicGraph(): SortedEdges {
    const graph = new SortedEdges(this.names.length, this.keys);
    if (graph.order.length === this.names.length) return graph;
    // Every blocked node has a blocked parent, so following parents must end in a cycle.
    const free = new Set(graph.order);
    const blockedBy = new Map<number, number>();
    graph.edges.parents.forEach((parent, index) =>
      free.has(parent) || blockedBy.set(graph.edges.children[index]!, parent)
    );
    const walk = new Set<number>();
    let node = blockedBy.keys().next().value!;
    for (; !walk.has(node); node = blockedBy.get(node)!) walk.add(node);
    const upward = [...walk].slice([...walk].indexOf(node)).reverse();
    const first = upward.indexOf(upward.reduce((a, b) => Math.min(a, b)));
    const cycle = [...upward.slice(first), ...upward.slice(0, first + 1)];
    const shown = cycle.map((member) => this.names[member]!);
    const hidden = shown.length - LONGEST_CYCLE_SHOWN;
    if (hidden > 1) shown.splice(LONGEST_CYCLE_SHOWN - 1, hidden, `(${formatCount(hidden)} more)`);
    const place = this.places[this.keys.indexOf(cycle.at(-2)! * MAX_NODES + cycle.at(-1)!)]!;
    return refuse(place, `the nodes wait for one another in a cycle: ${shown.join(" -> ")}`);
  }
}
