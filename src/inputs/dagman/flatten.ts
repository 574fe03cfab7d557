// Expands the splices of a DAG and resolves its dependencies. The result is a plain list of nodes, joins and edges.
import { createHash } from "node:crypto";
import { formatCount } from "../../base/units.ts";
import { quoted } from "../problems.ts";
import type { DagFile, Dependency, NodeDefinition } from "./dag.ts";
import { refuse } from "./sources.ts";

const MOST_DEPENDENCIES = 20_000_000;

export interface FlatNode {
  /** With its splices, as in `outer+inner+A`. */
  readonly name: string;
  /** A join has none. It runs nothing, and stands between N parents and M children in place of N × M edges. */
  readonly definition: NodeDefinition | undefined;
  /** With its splices too, unless it starts with +. */
  readonly category: string | undefined;
}

/** Where a member of a file went: a node's position, or a splice's nodes that can be parents and children of others. */
type MemberPlace = number | Record<"parents" | "children", number[]>;

export class FlatDag {
  readonly nodes: FlatNode[] = [];
  /** Three lists of one length. The numbers are positions in `nodes`. */
  readonly edges: { parents: number[]; children: number[]; lines: Dependency[] } = {
    parents: [],
    children: [],
    lines: [],
  };
  readonly maxJobs: Map<string, number> = new Map();
  private readonly hasChild: boolean[] = [];
  private readonly joins = new Map<string, number>();
  /** The edges into each node form a linked list, which ends in -1. */
  private readonly lastEdge: number[] = [];
  private readonly earlierEdge: number[] = [];

  constructor(readonly file: DagFile) {
    this.expand(file, "");
    this.refuseCycle();
  }

  get nodeCount(): number {
    return this.nodes.length - this.joins.size;
  }

  hasParent(position: number): boolean {
    return this.lastEdge[position]! >= 0;
  }

  parentsOf(position: number): number[] {
    return this.edgesInto(position).map((edge) => this.edges.parents[edge]!).toArray();
  }

  /** Joins are looked through. */
  parentNamesOf(position: number): string[] {
    const names = this.parentsOf(position)
      .flatMap((at) => this.nodes[at]!.definition ? this.nodes[at]!.name : this.parentNamesOf(at));
    return [...new Set(names)];
  }

  private add(node: FlatNode): number {
    this.lastEdge.push(-1);
    this.hasChild.push(false);
    return this.nodes.push(node) - 1;
  }

  private expand(dag: DagFile, prefix: string): void {
    const scoped = (category: string): string => category.startsWith("+") ? category : prefix + category;
    const placements = dag.members.map((member): MemberPlace => {
      const name = prefix + member.name;
      if (member.kind === "splice") return this.expandSplice(member.dag, name);
      return this.add({ name, definition: member, category: member.category && scoped(member.category) });
    });
    // After the splices, since the outer file has the last word on a category.
    for (const [category, size] of dag.maxJobs) this.maxJobs.set(scoped(category), size);
    for (const dependency of dag.dependencies) {
      const parents = this.resolve(dag, placements, dependency, "parents");
      this.connect(parents, this.resolve(dag, placements, dependency, "children"), dependency, prefix);
    }
  }

  private expandSplice(dag: DagFile, name: string): MemberPlace {
    const first = this.nodes.length;
    this.expand(dag, `${name}+`);
    const all = Array.from({ length: this.nodes.length - first }, (_, at) => first + at);
    return { parents: all.filter((at) => !this.hasChild[at]), children: all.filter((at) => !this.hasParent(at)) };
  }

  private resolve(dag: DagFile, placements: MemberPlace[], line: Dependency, side: "parents" | "children"): number[] {
    const found: number[] = [], end = side === "parents" ? line.middle : line.end;
    for (let at = side === "parents" ? line.start : line.middle; at < end; at++) {
      const named = dag.linked[at]!;
      const member = typeof named === "number" ? named : dag.positions.find(named);
      const placement = placements[member ?? refuse(line, `there is no node ${quoted(`${named}`)}`)]!;
      if (dag.final && dag.members[member!] === dag.final) {
        refuse(line, `the FINAL node ${quoted(dag.final.name)} cannot have a parent or a child`);
      }
      if (typeof placement === "number") found.push(placement);
      else for (const each of placement[side]) found.push(each);
    }
    return found;
  }

  private connect(parents: number[], children: number[], dependency: Dependency, prefix: string): void {
    if (parents.length * children.length > parents.length + children.length) {
      parents = [this.joinOf(parents, dependency, prefix)];
    }
    for (const parent of parents) for (const child of children) this.link(parent, child, dependency);
  }

  /** Its name depends on its parents alone, so it stays done when other lines of the file are edited. */
  private joinOf(parents: readonly number[], dependency: Dependency, prefix: string): number {
    const names = parents.map((at) => this.nodes[at]!.name).sort().join(" ");
    const name = `${prefix}+join-${createHash("sha256").update(names).digest("hex").slice(0, 12)}`;
    if (this.joins.has(name)) return this.joins.get(name)!;
    const join = this.add({ name, definition: undefined, category: undefined });
    this.joins.set(name, join);
    for (const parent of parents) this.link(parent, join, dependency);
    return join;
  }

  private link(parent: number, child: number, dependency: Dependency): void {
    this.earlierEdge.push(this.lastEdge[child]!);
    this.lastEdge[child] = this.edges.parents.push(parent) - 1;
    this.edges.children.push(child);
    this.edges.lines.push(dependency);
    this.hasChild[parent] = true;
    if (this.earlierEdge.length <= MOST_DEPENDENCIES) return;
    refuse(dependency, `the DAG expands to more than ${formatCount(MOST_DEPENDENCIES)} edges, the limit`);
  }

  private *edgesInto(position: number): Generator<number> {
    for (let edge = this.lastEdge[position]!; edge >= 0; edge = this.earlierEdge[edge]!) yield edge;
  }

  /** The engine finds cycles too, but a sub-DAG with one must fail alone, before its nodes join the run. */
  private refuseCycle(): void {
    const [ON_PATH, CLEARED] = [1, 2], states = new Uint8Array(this.nodes.length), nextEdge = [...this.lastEdge];
    for (let start = 0, path: number[] = []; start < states.length; start++) {
      if (states[start] === 0) path.push(start);
      while (path.length > 0) {
        const at = path.at(-1)!, edge = nextEdge[at]!;
        states[at] = edge < 0 ? CLEARED : ON_PATH;
        if (edge < 0) {
          path.pop();
          continue;
        }
        nextEdge[at] = this.earlierEdge[edge]!;
        const parent = this.edges.parents[edge]!;
        if (states[parent] === 0) path.push(parent);
        if (states[parent] !== ON_PATH) continue;
        const names = path.slice(path.indexOf(parent)).reverse().map((each) => this.nodes[each]!)
          .flatMap(({ name, definition }) => definition ? name : []);
        refuse(this.edges.lines[edge]!, `this line closes a cycle: ${[...names, names[0]].join(" -> ")}`);
      }
    }
  }
}
