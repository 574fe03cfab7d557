// One spelling for each path, so that `./a`, `a/` and `$PWD/a` are seen to be one file. Links are not followed.
import { resolve } from "node:path";

const NEEDS_WORK = /^\.{0,2}(\/|$)|\/\.{0,2}(\/|$)/;

/** `path` starts at `cwd`, and that at the absolute folder `base`. The result is relative if it lies inside `base`. */
export function shortPath(path: string, cwd: string | undefined, base: string): string {
  if (cwd === undefined && !NEEDS_WORK.test(path)) return path;
  const absolute = resolve(base, cwd ?? ".", path), prefix = base === "/" ? base : `${base}/`;
  return absolute === base ? "." : absolute.startsWith(prefix) ? absolute.slice(prefix.length) : absolute;
}
