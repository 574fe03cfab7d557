// The files that data is forwarded to. Only the most recently used stay open.
import { dirname } from "node:path";
import type { AppendFile } from "../disk.ts";
import type { FileContext } from "./named-file.ts";

export class Targets {
  private hits = 0;
  private misses = 0;
  private readonly open = new Map<string, AppendFile>();

  constructor(readonly capacity: number, private readonly context: FileContext) {}

  get hitRate(): number {
    return this.misses === 0 ? 1 : this.hits / (this.hits + this.misses);
  }

  /** The file that has the name now. Creates it and its folders if need be. Valid until the next call. */
  get(name: string): AppendFile {
    if (this.open.has(name) && !this.isCurrent(name)) this.evict(name);
    let file = this.open.get(name);
    if (file) this.open.delete(name);
    else {
      if (this.open.size >= this.capacity) this.evict(this.open.keys().next().value!);
      this.context.disk.makeFolder(dirname(name));
      file = this.context.disk.openToAppend(name);
    }
    this.open.set(name, file);
    return file;
  }

  /** The same, counted towards the hit rate. */
  use(name: string): AppendFile {
    if (this.open.has(name)) this.hits++;
    else this.misses++;
    return this.get(name);
  }

  /** Whether the name still leads to the file that `get` last gave for it. */
  isCurrent(name: string): boolean {
    return this.context.names.leadsTo(name, this.open.get(name)!);
  }

  /** The file that `get` last gave for the name, even if it has lost that name, or else the one that has it now. */
  latest(name: string): AppendFile {
    return this.open.get(name) ?? this.get(name);
  }

  closeAll(): void {
    for (const name of this.open.keys()) this.evict(name);
  }

  private evict(name: string): void {
    const file = this.open.get(name)!;
    this.open.delete(name);
    this.context.close(file);
  }
}
