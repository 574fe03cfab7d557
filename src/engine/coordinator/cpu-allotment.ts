// Which CPUs of a host each multi-CPU task may call its own.
import type { Host } from "../graph/workflow.ts";

export class CpuAllotment {
  private readonly takenByHost = new Map<Host, Uint8Array>();
  private readonly bySlot = new Map<number, { taken: Uint8Array; positions: number[] }>();

  /**
   * The lowest free run of CPUs that starts on a socket or core boundary, if the task is that large.
   * Where there is none, `mayScatter` takes any free CPUs; otherwise the task gets none.
   */
  allot(slot: number, host: Host, count: number, mayScatter: boolean): boolean {
    const taken = this.takenOn(host);
    const stride = [host.threadsPerSocket, host.threadsPerCore].find((size) => size >= 1 && count >= size) ?? 1;
    let positions: number[] | undefined;
    for (let start = 0; !positions && start + count <= taken.length; start += stride) {
      if (!taken.subarray(start, start + count).includes(1)) {
        positions = Array.from({ length: count }, (_, at) => start + at);
      }
    }
    if (!positions && mayScatter) positions = [...taken.keys()].filter((position) => !taken[position]).slice(0, count);
    if (positions?.length !== count) return false;
    this.take(slot, taken, positions);
    return true;
  }

  /** For a task that an earlier coordinator has given these CPUs. */
  inherit(slot: number, host: Host, cpuIds: readonly number[]): void {
    this.take(slot, this.takenOn(host), cpuIds.map((cpu) => host.cpuIds.indexOf(cpu)));
  }

  cpuIdsOf(slot: number, host: Host): number[] | undefined {
    return this.bySlot.get(slot)?.positions.map((position) => host.cpuIds[position]!);
  }

  free(slot: number): void {
    const allotted = this.bySlot.get(slot);
    if (!allotted) return;
    for (const position of allotted.positions) allotted.taken[position] = 0;
    this.bySlot.delete(slot);
  }

  private takenOn(host: Host): Uint8Array {
    let taken = this.takenByHost.get(host);
    if (!taken) this.takenByHost.set(host, taken = new Uint8Array(host.cpuIds.length));
    return taken;
  }

  private take(slot: number, taken: Uint8Array, positions: number[]): void {
    for (const position of positions) taken[position] = 1;
    this.bySlot.set(slot, { taken, positions });
  }
}
