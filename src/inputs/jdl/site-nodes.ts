// The nodes of a submitted job as jobs on sites. What one node leaves reaches the next through the store.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { writeState } from "../../sites/jobs/saved-states.ts";
import type { JobDescription, JobPlan } from "../../languages/jdl/job.ts";
import { latestState } from "../../sites/jobs/checkpoints.ts";
import { storedInput } from "../../sites/jobs/composite.ts";
import { createEndedNode, outputsAsInputs } from "../../sites/jobs/create.ts";
import { nodeJobId } from "../../sites/jobs/ids.ts";
import { hasSucceeded, type JobRecord, outcomeOf } from "../../sites/jobs/record.ts";
import { completionOf, type JobTasks, type NewJob } from "../../runners/site.ts";
import { findOutputs, pairsInto } from "../../sites/jobs/sandbox.ts";
import { environmentOf, fetchedFolder, isCancelWanted, readJob } from "../../sites/jobs/store.ts";
import { nodeSpec } from "../../sites/jobs/submit-composite.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion } from "../../engine/worker/runner.ts";
import { copyAll, type FilePair } from "../../system/copy.ts";

async function copyPart(part: JobRecord, folder: string): Promise<void> {
  const { name, outputs } = part.spec.description, target = join(folder, "parts", name);
  mkdirSync(target, { recursive: true });
  await copyAll(pairsInto(target, findOutputs(join(fetchedFolder(part), "work"), outputs).found), { modeMask: 0o700 });
  writeState(`${target}.state`, latestState(part));
}

/** Node numbers are task numbers. */
export class SiteNodes implements JobTasks {
  private readonly children = new Map<number, number[]>();
  private readonly aborted = new Set<number>();

  constructor(private readonly whole: JobRecord, private readonly plan: JobPlan) {
    plan.edges.parents.forEach((parent, edge) => {
      if (!this.children.has(parent)) this.children.set(parent, []);
      this.children.get(parent)!.push(plan.edges.children[edge]!);
    });
  }

  idOf({ task }: Assignment): string {
    return this.idOfNode(task);
  }

  describe({ task }: Assignment, id: string): NewJob {
    const { whole } = this, description = this.withInheritedValues(this.plan.node(task, id));
    const spec = { ...nodeSpec(whole.spec, description, whole.id), site: whole.commonSite ?? whole.spec.site };
    const inputs: FilePair[] = [];
    for (const input of description.inputs) {
      if (input.kind === "file") {
        inputs.push({ from: storedInput(whole.id, input.path), to: input.name });
        continue;
      }
      const produced = outputsAsInputs(this.idOfNode(input.node), input.pattern);
      if (produced.length === 0) {
        const reason = `node ${input.nodeName} did not produce ${input.pattern}`;
        return { spec, submittedAt: whole.history[0]!.time, ending: { state: "Aborted", reason } };
      }
      inputs.push(...produced);
    }
    return {
      spec,
      inputs,
      submittedAt: whole.history[0]!.time,
      environment: environmentOf(whole.id),
      prepareInputs: async (folder) => {
        for (const part of description.parts ?? []) await copyPart(readJob(this.idOfNode(part)), folder);
      },
    };
  }

  async finish(job: JobRecord, { task }: Assignment): Promise<Completion> {
    if (!hasSucceeded(job)) {
      await this.abortDescendants(task, `it depends on node ${job.spec.node}, which is ${outcomeOf(job)}`);
    }
    return completionOf(job);
  }

  private idOfNode(node: number): string {
    return nodeJobId(this.whole.id, this.plan.nodeName(node));
  }

  private withInheritedValues(node: JobDescription): JobDescription {
    if (node.valuesFrom === undefined) return node;
    const { userData } = latestState(readJob(this.idOfNode(node.valuesFrom)));
    return { ...node, checkpoint: { ...node.checkpoint!, userData } };
  }

  private async abortDescendants(node: number, reason: string): Promise<void> {
    // They are cancelled with the whole, whichever of the two is seen first.
    if (isCancelWanted(this.whole.id)) return;
    const pending = [node];
    for (const parent of pending) {
      for (const child of this.children.get(parent) ?? []) {
        if (this.aborted.has(child)) continue;
        await createEndedNode(this.idOfNode(child), { state: "Aborted", reason });
        this.aborted.add(child);
        pending.push(child);
      }
    }
  }
}
