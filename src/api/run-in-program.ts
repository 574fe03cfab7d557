// `run`, `plan` and `clean`, for a program that goes on afterwards.
import { rmSync } from "node:fs";
import process from "node:process";
import { DroverError, ExitCode, Refusal, trying } from "../base/errors.ts";
import { describeStop } from "../engine/coordinator/wording.ts";
import { State } from "../engine/graph/graph.ts";
import { DEFAULT_OPTIONS, type RunOptions } from "../engine/run/options.ts";
import { exitCodeOf } from "../engine/run/exit-code.ts";
import { runWorkflow } from "./run.ts";
import { liveOwner } from "../engine/state/owner.ts";
import { statePaths } from "../engine/state/paths.ts";
import { FlowFrontEnd, type FlowOptions, flowPaths } from "../inputs/flow/front-end.ts";
import { shownCommand } from "../inputs/flow/annotations.ts";
import { amountsOf } from "../inputs/flow/settings.ts";
import { storedKey } from "../inputs/value-store.ts";
import type { Body, PlannedNode, WorkflowOptions } from "../inputs/flow/types.ts";

export async function runInProgram<R>(body: Body<R>, options: WorkflowOptions & { name: string }): Promise<R> {
  const { slots, skipRescue, rerunChanged, checksum, elastic, quiet } = options;
  if (elastic && skipRescue) throw new Refusal("skipRescue cannot go with elastic, or each process would start afresh");
  const limit = options.limit && amountsOf("limit", options.limit);
  const runOptions: RunOptions = {
    ...DEFAULT_OPTIONS,
    slots,
    skipRescue,
    rerunChanged,
    checksum,
    elastic,
    limit,
    quiet: quiet ? 1 : 0,
  };
  const frontEnd = new FlowFrontEnd(body, options);
  const summary = await runWorkflow(frontEnd, runOptions).catch((error) => Promise.reject(error.cause ?? error))
    .finally(() => frontEnd.close());
  // The other ranks have done their share, and must not go on with the coordinator's program.
  if (!summary) process.exit();
  const { outcome, list } = frontEnd.session!;
  if (outcome && "error" in outcome) throw outcome.error;
  if (summary.stopReason) throw new DroverError(describeStop(summary.stopReason), exitCodeOf(summary));
  if (outcome && exitCodeOf(summary) === ExitCode.ok) return outcome.value as R;
  const nodeError = list.nodes.find((node) => node.error)?.error;
  if (nodeError) throw nodeError;
  const added = list.graph.tasksIn(State.failed).find((task) => !list.byTask[task]);
  throw new DroverError(
    added === undefined ? "some nodes were never run" : `the added task ${list.graph.id(added)} failed`,
  );
}

/** `awaited` are the nodes whose results the body needs before it can go on. */
export async function planNodes(
  body: Body<unknown>,
  options: Pick<FlowOptions, "name" | "args">,
): Promise<{ nodes: PlannedNode[]; awaited: string[] }> {
  const frontEnd = new FlowFrontEnd(body, { ...options, mode: "plan" });
  await frontEnd.load({}, "inspect");
  const { list, states } = frontEnd.session!;
  const nodes = list.nodes.map((node): PlannedNode => {
    const { id, label, parents, definition } = node;
    const action = definition.action === "command" ? shownCommand(node) : definition.program;
    return {
      id,
      label,
      action: definition.action === "junction" ? "" : action,
      parents: [...new Set(parents)].map((parent) => parent.id),
      note: definition.settings.note,
    };
  });
  return { nodes, awaited: Array.from(states.waiters.keys(), (node) => node.id) };
}

export async function clean(name: string): Promise<void> {
  const { rescue, journal, owner } = statePaths(name);
  if (liveOwner(owner)) throw new Refusal(`${name} is running, so it cannot be cleaned`);
  await (await import("../inputs/flow/site-leftovers.ts")).clearLeftovers(storedKey(flowPaths(name).values));
  for (const path of [rescue, journal, owner, ...Object.values(flowPaths(name))]) {
    trying(`remove ${path}`, () => rmSync(path, { recursive: true, force: true }));
  }
}
