// The `g` that a workflow's body is given.
import { basename, normalize } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { formatCount } from "../../base/units.ts";
import { asKnownTask } from "../../runners/function/tasks.ts";
import { encodeArguments } from "../../runners/function/values.ts";
import { MOST_TASKS } from "../../engine/graph/graph.ts";
import { FlowNode } from "./node.ts";
import { type NodeList, selections } from "./node-list.ts";
import type { States } from "./states.ts";
import { FLOW_STATES, publicName } from "./state-names.ts";
import type { GraphBuilder, Node, NodeOptions } from "./types.ts";

const NO_ARGUMENTS = new Uint8Array();
const NO_INPUTS: readonly FlowNode[] = [];
const STATES: readonly string[] = FLOW_STATES.map(publicName);

function* combinations(parameters: Record<string, readonly unknown[]>): Generator<Record<string, unknown>> {
  const axes = Object.entries(parameters);
  const notList = axes.find(([, values]) => !Array.isArray(values));
  if (notList) throw new Refusal(`the parameter ${notList[0]} must be a list`);
  const total = axes.reduce((product, [, values]) => product * values.length, 1);
  if (total > MOST_TASKS) throw new Refusal(`a sweep may have at most ${formatCount(MOST_TASKS)} points`);
  for (let index = 0; index < total; index++) {
    let stride = total;
    yield Object.fromEntries(axes.map(([name, values]) => {
      stride /= values.length;
      return [name, values[Math.floor(index / stride) % values.length]];
    }));
  }
}

/** Empty if it is not plain to see. */
function programOf(command: string | readonly unknown[]): string {
  const first = typeof command === "string" ? /^\s*([\w./+-]+)(\s|$)/.exec(command)?.[1] : command[0];
  return typeof first === "string" ? first : "";
}

/** The commonest slip of newcomers, and one that would otherwise fail only after a wait in a queue. */
function checkReachable(program: string, { files, sharedFolder, sameProcess, reads, writes }: NodeOptions = {}): void {
  if (files || sharedFolder || sameProcess || reads || writes || !/^(?!\.\.)[^/]+\//.test(program)) return;
  const name = JSON.stringify(normalize(program));
  throw new Refusal(
    `a command starts in an empty folder of its own, without ${program}; ` +
      `bring it with { files: { ${name}: ${name} } }, or give an absolute path`,
  );
}

function matcher(query: Parameters<GraphBuilder["select"]>[0]): (node: FlowNode) => boolean {
  if (query === undefined) return () => true;
  if (query instanceof RegExp) {
    const whole = new RegExp(`^(?:${query.source})$`, query.flags.replace(/[gym]/g, ""));
    return (node) => whole.test(node.label);
  }
  if (query === "roots") return (node) => node.parents.length === 0;
  if (query === "leaves") return (node) => !node.hasChildren;
  if (STATES.includes(query)) return (node) => node.state === query;
  throw new Refusal(`select takes a regular expression, roots, leaves, or one of ${STATES.join(", ")}`);
}

export function graphBuilder(list: NodeList, states: States): GraphBuilder {
  function add(
    action: FlowNode["definition"]["action"],
    program: string,
    args: readonly unknown[],
    options?: NodeOptions,
  ): Node<never> {
    const inputs: FlowNode[] = [];
    const bytes = encodeArguments(program, args, inputs);
    // An array that was pushed to has room to spare, and a copy has none.
    return list.add(
      { action, program, args: bytes, inputs: inputs.length > 0 ? inputs.slice() : NO_INPUTS },
      options,
    ) as never;
  }

  function sh(command: string | readonly unknown[], options?: NodeOptions): Node<void> {
    const argv = typeof command === "string" ? ["/bin/sh", "-c", command] : command;
    if (!Array.isArray(argv) || argv.length === 0) throw new Refusal("a command is a string, or a list of words");
    const odd = argv.findIndex((word) =>
      typeof word === "string" ? word.includes("\0") : typeof word !== "number" && !(word instanceof FlowNode)
    );
    if (odd >= 0) throw new Refusal(`word ${odd + 1} of the command must be text, a number or a node`);
    const program = programOf(command);
    checkReachable(program, options ?? undefined);
    return add("command", basename(program) || "sh", argv, options);
  }

  function junction(program: string, nodes: readonly Node[]): Node<never> {
    const inputs = Array.isArray(nodes) ? [...nodes] as FlowNode[] : list.own(nodes);
    return list.add({ action: "junction", program, args: NO_ARGUMENTS, inputs }) as never;
  }

  function fork<I>(name: string, items: Iterable<I>, branch: (item: I, index: number) => Node): Node<never> {
    const merges: FlowNode[] = [];
    const isUnlabelled = (node: FlowNode): boolean => node.label === node.definition.program;
    for (const item of items) {
      const [index, first] = [merges.length, list.nodes.length];
      const merge = branch(item, index);
      if (!(merge instanceof FlowNode)) {
        throw new Refusal(`each branch of ${name} must return a node, and not be async`);
      }
      const split = list.nodes[first];
      if (split && isUnlabelled(split)) split.label = `${name}.split(${index})`;
      if (split && merge.task > split.task && isUnlabelled(merge)) merge.label = `${name}.merge(${index})`;
      merges.push(merge);
    }
    return junction(`${name}.end`, merges);
  }

  function reduce<T>(nodes: readonly Node<T>[], combine: (left: Node<T>, right: Node<T>) => Node<T>): Node<T> {
    if (list.own(nodes).length === 0) throw new Refusal("reduce needs at least one node");
    while (nodes.length > 1) {
      const level = nodes;
      nodes = Array.from({ length: Math.ceil(level.length / 2) }, (_, at) => {
        const [left, right] = [level[2 * at]!, level[2 * at + 1]];
        return right ? combine(left, right) : left;
      });
    }
    return nodes[0]!;
  }

  return {
    call: (task, args, options) => add(asKnownTask(task), task.name, args, options),
    sh,
    all: (nodes) => junction("all", nodes),
    fork,
    sweep: (name, parameters, branch) => fork(name, combinations(parameters) as Iterable<never>, branch),
    reduce,
    select(query): Node[] {
      const selected = list.nodes.filter(matcher(query));
      selections.add(selected);
      return selected;
    },
    node(id): Node {
      const node = list.find(String(id));
      if (!node) throw new Refusal(`there is no node with the id ${id}`);
      return node;
    },
    onChange: (callback) => states.listen(callback),
    history: () => states.history(),
  };
}
