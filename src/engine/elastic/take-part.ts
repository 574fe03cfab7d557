// The life of a process in an elastic run: it works under whoever coordinates, and coordinates when nobody does.
import { hostname } from "node:os";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { DroverError, ExitCode, Refusal, trying } from "../../base/errors.ts";
import { printMessage, printWarning } from "../../base/print.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import { unusedGrants } from "../../system/host/capacity.ts";
import { shareOfHost } from "../../system/host/sharing.ts";
import { RecordFile } from "../../system/lock/formats.ts";
import { type Holder, livenessOf, thisProcess } from "../../system/lock/holder.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";
import { LOOPBACK, ownAddresses } from "../../system/network/addresses.ts";
import { Network } from "../../system/network/network.ts";
import { readSecret } from "../../system/network/secret.ts";
import type { Summary } from "../coordinator/events.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { HostOffer } from "../protocol/elastic.ts";
import { REQUESTS_VERSION } from "../requests/requests.ts";
import { checkStatePaths } from "../run/claim.ts";
import { deadlineOf } from "../run/deadline.ts";
import type { FrontEnd } from "../run/front-end.ts";
import { layOut } from "../run/layout.ts";
import { loadWorkflow } from "../run/lead.ts";
import { becomeWorker, type Rank } from "../run/rank.ts";
import { realDisk } from "../state/disk.ts";
import { readOwner } from "../state/owner.ts";
import { type StatePaths, statePaths } from "../state/paths.ts";
import { TcpConnection } from "../transport/tcp-links.ts";
import type { Runner } from "../worker/runner.ts";
import { type Agreement, agreementOf, invitationOf, objectionTo } from "./agreement.ts";
import { MissedEnd } from "./missed-end.ts";
import type { OwnerRecord } from "./owner-watch.ts";
import { Participant } from "./participant.ts";
import { serveTerm } from "./term.ts";

function offerOf({ facts, options }: Rank): HostOffer {
  const { layout: { workers: [worker] }, capacities } = layOut([facts], options);
  const { host: { index: _, ...host }, gpuNames } = worker!;
  const whole = { ...host, gpuNames };
  const offer = shareOfHost(whole, options, process.env);
  // Under a launcher the job's other nodes have processes of their own, of which this one knows nothing.
  const isLaunched = detectLauncher() !== undefined || process.env.DROVER_ON_EACH_HOST !== undefined;
  const unused = offer === whole && options.quiet < 2
    ? unusedGrants(capacities, [host.slots], process.env, isLaunched)
    : [];
  for (const text of unused) printWarning(text);
  return offer;
}

function ownerRecord(path: string, agreement: Agreement, frontEnd: FrontEnd): OwnerRecord {
  const format = new RecordFile(path);
  return {
    read: () => readOwner(path),
    isAlive: (owner) => owner.machine === thisProcess().machine ? livenessOf(owner, 0) === "alive" : undefined,
    take: (seen) =>
      (frontEnd.mayCoordinate?.() ?? true) &&
      trying(`write the run's state, ${path}`, () => {
        // Without `protocol`, a command that came before the first heartbeat would take this for an older drover.
        const own = { ...thisProcess(), jobId: batchJobId(), protocol: REQUESTS_VERSION, elastic: agreement };
        return format.read()?.heartbeat === seen?.heartbeat && format.replace(own);
      }, Refusal),
  };
}

function dial(network: Network, owner: Holder, paths: StatePaths): TcpConnection | undefined {
  const { port, addresses = [] } = invitationOf(owner)!;
  if (port === undefined) return undefined;
  const nearest = owner.host === hostname() && addresses.length > 1 ? [LOOPBACK] : [];
  return new TcpConnection(network, () => readSecret(paths.secret), [...nearest, ...addresses], port);
}

/** Returns when the process has won an election or is to exit. */
async function work({ reactor, signals }: Rank, participant: Participant, network: Network): Promise<void> {
  for (;;) {
    const signal = signals.take();
    if (signal !== undefined) participant.leave({ kind: "signal", signal });
    if (signals.isImpatient) throw new DroverError("left the run at once", ExitCode.stopped);
    network.check();
    participant.step();
    if (participant.hasWon || participant.dismissal) return;
    const turn = reactor.wait(participant.nextStepAt);
    if (turn) await turn;
  }
}

/** Gives the summary if this process was the coordinator when it ended. Throws if it is to exit with other than 0. */
export async function takePart(rank: Rank): Promise<Summary | undefined> {
  const { frontEnd, options, reactor } = rank;
  const addresses = ownAddresses(options.interface);
  const network = new Network(reactor);
  let runner: Required<Runner> | undefined;
  try {
    // The run may end while the input is being read.
    let missedEnd = new MissedEnd(realDisk, statePaths(frontEnd.name, options.rescue).journal);
    // Every process reads the input, so that any of them can take over whatever becomes of the file.
    let workflow: Workflow | undefined = await loadWorkflow(rank);
    const agreement = agreementOf(frontEnd, workflow, options);
    const paths = statePaths(frontEnd.name, options.rescue);
    // A stream is named after its text, and so has had its name only since it was read.
    if (missedEnd.journal !== paths.journal) missedEnd = new MissedEnd(realDisk, paths.journal);
    checkStatePaths(frontEnd, paths, options);
    const { heartbeat: _, ...identity } = thisProcess();
    const offer = offerOf(rank);
    const idleTimeout = options.idleTimeout || Infinity;
    const participant = new Participant({
      clock: currentTime,
      record: ownerRecord(paths.owner, agreement, frontEnd),
      missedEnd,
      introduction: { process: { ...identity, jobId: batchJobId() }, offer, idleTimeout },
      deadline: deadlineOf(options, currentTime()) ?? Infinity,
      rankTimeout: options.rankTimeout,
      grace: options.grace,
      objectionTo: (owner) => objectionTo(owner, agreement, frontEnd.name),
      dial: (owner) => dial(network, owner, paths),
      createWorker: (welcome, link) => ([, runner] = becomeWorker(rank, welcome, link, true))[0],
      warn: (text) => options.quiet < 2 && printWarning(text),
    });
    const loadForTerm = async (): Promise<Workflow> => {
      const loaded = workflow ?? await loadWorkflow(rank);
      workflow = undefined;
      if (agreementOf(frontEnd, loaded, options).workflow === agreement.workflow) return loaded;
      throw new DroverError(`${frontEnd.name} has been edited, so this process cannot coordinate again`);
    };
    for (await work(rank, participant, network); participant.hasWon; await work(rank, participant, network)) {
      const summary = await serveTerm({ rank, participant, network, paths, agreement, addresses, offer, loadForTerm });
      if (summary.stopReason?.kind !== "left" || !summary.stopReason.staysInRun) return summary;
      participant.resign();
    }
    const { exitCode, message } = participant.dismissal!;
    if (exitCode !== ExitCode.ok) throw new DroverError(message ?? "the run has ended", exitCode);
    if (options.verbose > options.quiet) printMessage("the workflow is done");
  } finally {
    await runner?.close();
    await network.end();
  }
}
