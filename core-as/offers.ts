// A tree over the hosts with the most that is on offer below each node. Node 1 is the root.
import { Column } from "./column";

/** The offer of a host with no free slot. */
export const NO_OFFER: i32 = -1;

export class OfferTree {
  firstLeaf: i32 = 0;
  private cpus: Column<i32> = new Column<i32>();
  private memory: Column<i32> = new Column<i32>();
  private gpus: Column<i32> = new Column<i32>();

  /** Makes room for twice the hosts, none of which offers anything. */
  grow(): void {
    this.firstLeaf = max(1, this.firstLeaf * 2);
    const nodes = 2 * this.firstLeaf;
    this.cpus.reserve(nodes);
    this.memory.reserve(nodes);
    this.gpus.reserve(nodes);
    for (let node = 0; node < nodes; node++) this.put(node, NO_OFFER, NO_OFFER, NO_OFFER);
  }

  setOffer(host: i32, cpus: i32, memory: i32, gpus: i32): void {
    let node = this.firstLeaf + host;
    while (this.put(node, cpus, memory, gpus) && node > 1) {
      cpus = max(cpus, this.cpus[node ^ 1]);
      memory = max(memory, this.memory[node ^ 1]);
      gpus = max(gpus, this.gpus[node ^ 1]);
      node >>= 1;
    }
  }

  /** Exact for a leaf. Higher up, the three amounts may come from different hosts. */
  @inline
  offers(node: i32, cpus: i32, memory: i32, gpus: i32): bool {
    return cpus <= this.cpus[node] && memory <= this.memory[node] && gpus <= this.gpus[node];
  }

  /** Returns whether that changed the node. */
  @inline
  private put(node: i32, cpus: i32, memory: i32, gpus: i32): bool {
    const hasChanged = cpus != this.cpus[node] || memory != this.memory[node] || gpus != this.gpus[node];
    this.cpus[node] = cpus;
    this.memory[node] = memory;
    this.gpus[node] = gpus;
    return hasChanged;
  }
}
