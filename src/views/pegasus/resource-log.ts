// DAG.resource: a host's free slots, CPUs and memory at the start, and whenever a task starts or ends there.
import { currentTime } from "../../base/clock.ts";
import type { Attempt, Layout, Listener, WorkerInfo } from "../../engine/coordinator/events.ts";
import type { Host } from "../../engine/graph/workflow.ts";
import type { WriteQueue } from "../../engine/state/writer/queue.ts";
import { EventFile } from "./event-file.ts";

export class ResourceLog implements Listener {
  private file!: EventFile;
  private readonly free = new Map<Host, { slots: number; cpus: number; memory: number }>();

  constructor(private readonly path: string, private readonly writes: WriteQueue) {}

  registered({ hosts }: Layout): void {
    this.file = new EventFile(this.path, "optional", this.writes);
    for (const host of hosts) this.joined({ host });
  }

  joined({ host }: Pick<WorkerInfo, "host">): void {
    this.free.set(host, { slots: host.slots, cpus: host.cpus, memory: host.memory });
    this.write(host);
  }

  started(attempt: Attempt): void {
    this.change(attempt, -1);
  }

  exited(attempt: Attempt): void {
    this.change(attempt, 1);
  }

  tick(): void {
    this.file.flush();
  }

  private change({ worker, request }: Attempt, sign: number): void {
    if (!worker) return;
    const free = this.free.get(worker.host)!;
    free.slots += sign;
    free.cpus += sign * Math.min(request.cpus, worker.host.cpus);
    free.memory += sign * Math.min(request.memory, worker.host.memory);
    this.write(worker.host);
  }

  private write(host: Host): void {
    const { slots, cpus, memory } = this.free.get(host)!;
    this.file.add(`${currentTime().toFixed(6)},${slots},${cpus},${memory},${host.name}`);
  }
}
