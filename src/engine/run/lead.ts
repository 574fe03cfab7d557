// The life of rank 0: it reads the workflow, coordinates, and runs tasks too if it has slots.
import { dirname } from "node:path";
import process from "node:process";
import { descriptorLimit } from "../../../ffi/limits.ts";
import { prepareToSpawn } from "../../../ffi/spawn.ts";
import { currentTime } from "../../base/clock.ts";
import { DroverError, Refusal } from "../../base/errors.ts";
import { SuspensionDetector } from "../../base/suspension.ts";
import { Coordinator } from "../coordinator/coordinator.ts";
import type { Layout, Summary } from "../coordinator/events.ts";
import type { Inheritance } from "../coordinator/takeover.ts";
import { State } from "../graph/graph.ts";
import { setLimits, unmatchedLimits } from "../graph/limits.ts";
import type { Host, Workflow } from "../graph/workflow.ts";
import { type RankFacts, unusedGrants } from "../../system/host/capacity.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import type { CoordinatorLink } from "../protocol/messages.ts";
import { RequestService } from "../requests/service.ts";
import { DiskLedger } from "../state/disk-ledger.ts";
import { type Disk, realDisk } from "../state/disk.ts";
import { statePaths } from "../state/paths.ts";
import type { WriterSettings } from "../state/writer/requests.ts";
import { coordinatorLink } from "../transport/mpi-links.ts";
import { Switchboard } from "../transport/switchboard.ts";
import { Admission } from "./admission.ts";
import { type Claim, claimRun } from "./claim.ts";
import { deadlineOf } from "./deadline.ts";
import { drive } from "./drive.ts";
import type { ActiveRun } from "./front-end.ts";
import { layOut } from "./layout.ts";
import { openState } from "./open-state.ts";
import { defaultRequest, type RunOptions, workerSettings } from "./options.ts";
import { Pacer } from "./pacer.ts";
import type { Meters } from "./parts.ts";
import { type Rank, STARTUP_PATIENCE } from "./rank.ts";
import { summaryFile } from "./summary-file.ts";
import { Writing } from "./writing.ts";

const USUAL_OPEN_TARGETS = 256;

/** What a process has in hand when it becomes a coordinator. */
export interface Preparation {
  /** Of every rank; an elastic run has none. */
  readonly facts: readonly RankFacts[];
  readonly workflow: Workflow;
  readonly link: Switchboard;
  readonly writing: Writing;
  readonly meters: Meters;
  readonly disk: Disk;
  readonly owner: WriterSettings["owner"];
  readonly elastic?: {
    readonly inheritance: Inheritance;
    readonly ownHost: Host;
    /** See `RerunOptions`. */
    readonly areFilesChecked: boolean;
  };
}

export function newMeters(): Meters {
  return { openTargets: 0, bytesSent: 0, bytesReceived: 0, targetHitRate: () => 1 };
}

export async function loadWorkflow({ frontEnd, options, signals }: Rank): Promise<Workflow> {
  const workflow = await signals.withPlainInterrupt(() => frontEnd.load(defaultRequest(options), "run"));
  setLimits(workflow.graph, options.limit);
  options.pegasus ||= workflow.hasPegasusRecords;
  return workflow;
}

async function gatherFacts(rank: Rank, link: CoordinatorLink): Promise<RankFacts[]> {
  const facts = [rank.facts];
  const pacer = new Pacer(rank.world, true);
  const suspensions = new SuspensionDetector(currentTime());
  let end = currentTime() + rank.options.rankTimeout * STARTUP_PATIENCE;
  for (let missing = (rank.world?.size ?? 1) - 1, hasHeard = true; missing > 0;) {
    const now = currentTime();
    end += suspensions.secondsMissed(now);
    const envelope = link.receive();
    if (envelope?.message.kind === "hello") {
      facts[envelope.from] = envelope.message.facts as RankFacts;
      missing--;
    } else if (now > end) {
      rank.isWorldWhole = false;
      throw new DroverError(`${missing} of the ranks never answered`);
    } else await rank.reactor.wait(pacer.pollAt(currentTime(), hasHeard));
    hasHeard = envelope !== undefined;
  }
  return facts;
}

/** Tasks need descriptors too, so targets never get more than a quarter of them. */
function openTargetLimit({ maxfds }: RunOptions): number {
  const limit = descriptorLimit();
  if (maxfds !== undefined && maxfds > limit) {
    throw new Refusal(`--maxfds ${maxfds} is above the limit on open files, ${limit}`);
  }
  return Math.max(1, Math.min(maxfds ?? USUAL_OPEN_TARGETS, Math.floor(limit / 4)));
}

export async function prepare(rank: Rank, preparation: Preparation): Promise<[Coordinator, Layout]> {
  const { facts, link, writing, meters, owner, elastic } = preparation;
  const { frontEnd, options, parts, reactor } = rank;
  const clock = currentTime;
  const openTargets = meters.openTargets = openTargetLimit(options), writes = writing.queue;
  const requests = new RequestService({ ...preparation, frontEnd, options, syntax: parts.syntax, writes });
  const { added, controller, workflow, workflow: { graph, graph: { size: loadedCount } } } = requests;
  const { listeners, outputs, warn, recover, begin } = await parts.present(frontEnd, workflow, options, meters, writes);
  const { layout, capacities } = layOut(facts, options, workflow.privateHosts);
  const state = await openState(frontEnd, workflow, preparation.disk, options, warn, elastic?.areFilesChecked);
  recover?.();
  await workflow.fit?.(elastic ? [elastic.ownHost] : layout.hosts, warn, elastic !== undefined);
  const ledger = new DiskLedger({ state, writes, outputs, clock, warn });
  meters.targetHitRate = () => ledger.targetHitRate;

  if (options.summary !== undefined) listeners.push(summaryFile(options.summary, writes));
  const coordinator = new Coordinator({
    workflow,
    layout,
    link,
    ledger,
    listeners: [
      controller,
      {
        exited: (attempt) => admission.exited(attempt),
        ended: (attempt) => admission.ended(attempt),
        tick: () => admission.tick(),
      },
      ...listeners,
      ...requests.listeners,
      state.journal,
      writing,
    ],
    workerSettings: workerSettings(options),
    tries: options.tries,
    review: controller.review?.bind(controller),
    maxFailures: options.maxFailures,
    usesQuarantine: options.quarantine,
    deadline: elastic ? undefined : deadlineOf(options, clock()),
    inheritance: elastic?.inheritance,
    queuesRootsById: options.pegasus,
  }, clock());
  const admission: Admission = new Admission({
    ...{ graph, state, coordinator, commits: ledger, reactor, added, warn },
    onAdmitted: (tasks) => requests.admitted(tasks),
    onSkipped: (task) => requests.skipped(task),
  });
  const run: ActiveRun = {
    ...admission.controls(),
    resume: (task, seconds) => coordinator.resume(task, seconds),
    cancel: (task) => coordinator.cancel(task),
    stop: (reason) => coordinator.stop(reason),
    warn,
    state,
    commits: ledger,
    writes,
    reactor,
  };
  await controller.open?.(run);
  await state.reruns.refuseMissingInputs(loadedCount, (task) => graph.stateOf(task) !== State.omitted);
  state.begin(writes);
  begin(state.isResumed);
  const slots = layout.hosts.slice(0, capacities.length).map((host) => host.slots);
  if (!elastic) unusedGrants(capacities, slots, process.env).forEach(warn);
  if (!workflow.grows) unmatchedLimits(workflow.graph, options.limit).forEach(warn);
  controller.begin?.(run);
  coordinator.start();
  const destinations = outputs.merged?.names ?? { folder: dirname(frontEnd.name) };
  const opening = writing.start({ paths: state.paths, outputs: destinations, openTargets, owner }, ledger);
  // This takes about as long as the writer needs to open its files.
  if (graph.countIn(State.ready) > 0 && layout.workers.some(({ isRemote }) => !isRemote)) prepareToSpawn();
  await opening;
  outputs.merged?.close();
  requests.begin(run, coordinator, admission, owner !== undefined);
  return [coordinator, layout];
}

export async function lead(rank: Rank): Promise<Summary> {
  const { frontEnd, options, world } = rank;
  const meters = newMeters();
  const link = new Switchboard(world && coordinatorLink(world, meters));
  const writing = new Writing(rank.reactor);
  let claim: Claim | undefined, summary: Summary | undefined;
  // These ranks hear it from their relay, after whatever else it has for them.
  let relayed = new Set<number>();
  try {
    // Before anything can be refused: UCX complains on stdout of messages that nobody received.
    const facts = await gatherFacts(rank, link);
    const workflow = await loadWorkflow(rank);
    claim = await claimRun(frontEnd, statePaths(frontEnd.name, options.rescue), options, rank.signals);
    const owner = claim.isOwner ? { jobId: batchJobId() } : undefined;
    const prepared = await prepare(rank, { facts, workflow, link, writing, meters, disk: realDisk, owner });
    relayed = new Set(prepared[1].workers.flatMap(({ ranks = [] }) => ranks.slice(1)));
    return summary = await drive(rank, ...prepared, link);
  } finally {
    for (let other = 1; other < (world?.size ?? 1); other++) {
      if (!relayed.has(other)) link.send(other, { kind: "bye", isWorldWhole: rank.isWorldWhole });
    }
    let isImpatient = !summary || summary.stopReason !== undefined;
    try {
      await writing.finish(() => isImpatient ||= rank.signals.take() !== undefined);
    } finally {
      if (!writing.hasStarted) claim?.release();
      claim?.unlockWorkflow();
    }
  }
}
