// Remembers where programs were found, since a search of PATH on a shared file system costs more than a start.
import { NativeString } from "../../../ffi/strings.ts";

const MOST_REMEMBERED = 1024;

type Search = (name: string, searchPath: string | undefined, cwd?: string) => string | undefined;

export class ProgramFinder {
  private readonly found = new Map<string, NativeString>();

  /** Only searches of `usualPath` from drover's own folder are remembered. */
  constructor(private readonly search: Search, private readonly usualPath: string | undefined) {}

  find(name: string, searchPath: string | undefined, cwd: string | undefined): NativeString | undefined {
    const isUsual = searchPath === this.usualPath && cwd === undefined;
    const known = isUsual ? this.found.get(name) : undefined;
    if (known) return known;
    const text = this.search(name, searchPath, cwd);
    if (text === undefined) return undefined;
    if (this.found.size === MOST_REMEMBERED) this.found.clear();
    const path = new NativeString(text);
    if (isUsual) this.found.set(name, path);
    return path;
  }

  forget(name: string): void {
    this.found.delete(name);
  }
}
