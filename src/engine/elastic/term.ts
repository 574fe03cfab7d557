// One term of a process as the coordinator of an elastic run, from winning the owner record to giving it up.
import { currentTime } from "../../base/clock.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import type { OwnAddresses } from "../../system/network/addresses.ts";
import type { Network } from "../../system/network/network.ts";
import { makeSecret, writeSecret } from "../../system/network/secret.ts";
import type { Summary } from "../coordinator/events.ts";
import { OWN_ADDRESS } from "../coordinator/membership.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { HostOffer } from "../protocol/elastic.ts";
import { drive } from "../run/drive.ts";
import { farewellFor } from "../run/exit-code.ts";
import { newMeters, prepare } from "../run/lead.ts";
import type { Rank } from "../run/rank.ts";
import { Writing } from "../run/writing.ts";
import { realDisk } from "../state/disk.ts";
import { isDeadHere, readInheritance } from "../state/inheritance.ts";
import { realLease, removeSecret } from "../state/lease.ts";
import type { StatePaths } from "../state/paths.ts";
import { HEARTBEAT_SECONDS } from "../state/writer/requests.ts";
import { Switchboard } from "../transport/switchboard.ts";
import { TcpCoordinatorLink } from "../transport/tcp-links.ts";
import { encodeToWorker } from "../transport/wire.ts";
import type { Agreement, Invitation } from "./agreement.ts";
import type { Participant } from "./participant.ts";

export interface TermOptions {
  readonly rank: Rank;
  readonly participant: Participant;
  readonly network: Network;
  readonly paths: StatePaths;
  readonly agreement: Agreement;
  readonly addresses: OwnAddresses;
  readonly offer: HostOffer;
  /** A workflow that no coordinator has used. */
  loadForTerm(): Promise<Workflow>;
}

export async function serveTerm(options: TermOptions): Promise<Summary> {
  const { rank, participant, network, paths, agreement, addresses, offer } = options;
  const meters = newMeters();
  const remote = new TcpCoordinatorLink(network, meters), link = new Switchboard(remote);
  const owner: { jobId: string | undefined; elastic: Invitation } = { jobId: batchJobId(), elastic: agreement };
  const lease = realLease(paths.owner, owner);
  const writing = new Writing(rank.reactor);
  // Until the writer has the lease. A workflow in code may take its time to begin.
  const renewal = setInterval(() => writing.hasStarted || lease.renew(), 1000 * HEARTBEAT_SECONDS);
  let summary: Summary | undefined, isClosed = false;
  try {
    // Each term has its own secret, so a connection cannot reach any coordinator but the one that the record names.
    const secret = makeSecret();
    const port = await network.listen(secret, addresses.bound, remote);
    lease.check();
    writeSecret(paths.secret, secret);
    owner.elastic = { ...agreement, port, addresses: addresses.published };
    lease.renew();
    const workflow = await options.loadForTerm();
    const disk = lease.fence(realDisk);
    const inheritance = readInheritance(disk, paths.journal, currentTime(), isDeadHere);
    const elastic = { inheritance, ownHost: { ...offer, index: 0 }, areFilesChecked: participant.hasWorked };
    const [coordinator, layout] = await prepare(rank, {
      facts: [],
      workflow,
      link,
      writing,
      meters,
      disk,
      owner,
      elastic,
    });
    participant.attach(link.connect(OWN_ADDRESS));
    return summary = await drive(rank, coordinator, layout, link, participant);
  } catch (error) {
    throw lease.loss ?? error;
  } finally {
    clearInterval(renewal);
    let isImpatient = !summary || summary.stopReason !== undefined;
    try {
      await writing.finish(() => isImpatient ||= rank.signals.take() !== undefined);
      isClosed = true;
    } finally {
      if (!writing.hasStarted) lease.release(() => removeSecret(paths));
      // Only now, so that the workers find the record free.
      const dismissal = isClosed && summary ? farewellFor(summary) : undefined;
      await network.closeAll(encodeToWorker({ kind: "bye", isWorldWhole: true, dismissal }));
    }
  }
}
