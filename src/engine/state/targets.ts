// The files that data is forwarded to. Only the most recently used stay open.
import { dirname } from "node:path";
import type { AppendFile, Disk } from "./disk.ts";

export class Targets {
  private hits = 0;
  private misses = 0;
  private readonly open = new Map<string, AppendFile>();

  /** `close` must not lose what has yet to be synced. */
  constructor(
    private readonly disk: Disk,
    readonly capacity: number,
    private readonly close: (file: AppendFile) => void,
  ) {}

  get hitRate(): number {
    return this.misses === 0 ? 1 : this.hits / (this.hits + this.misses);
  }

  /** Creates the file and its folders if need be. Valid until the next call. */
  get(name: string): AppendFile {
    let file = this.open.get(name);
    if (file) this.open.delete(name);
    else {
      if (this.open.size >= this.capacity) this.evict(this.open.keys().next().value!);
      this.disk.makeFolder(dirname(name));
      file = this.disk.openToAppend(name);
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

  private evict(name: string): void {
    const file = this.open.get(name)!;
    this.open.delete(name);
    this.close(file);
  }
}
