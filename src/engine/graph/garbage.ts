// Bun counts the core's whole address space as heap, and so lets gigabytes of garbage pile up before a full collection.
import { runtime } from "../../../ffi/runtime.ts";
import { threadSeconds } from "../../../ffi/thread-time.ts";

/** Many more than the tasks under way, since whatever is alive at a young collection stays until a full one. */
const ITEMS_PER_LOOK = 65536;
/** A full collection takes longer the more is alive, so they are rationed by this thread's CPU time. */
const SHARE_OF_TIME = 0.08;

/** Less growth than this since the last full collection is not worth another. */
const LEAST_GROWTH_BYTES = 24 << 20;

let items = 0;
let collectedSize = 0;
let dueAt = 0;
let isPaused = false;

/** For work that keeps nearly all that it makes, so that a collection would find nothing to free. */
export function withoutCollections<T>(work: () => T): T {
  isPaused = true;
  try {
    return work();
  } finally {
    isPaused = false;
  }
}

/** Call for each small piece of work that leaves garbage. */
export function noteGarbage(): void {
  if (isPaused || ++items % ITEMS_PER_LOOK !== 0) return;
  const size = runtime.collectGarbage("young");
  const start = threadSeconds();
  if (start < dueAt || size < collectedSize + LEAST_GROWTH_BYTES) return;
  collectedSize = runtime.collectGarbage("all");
  dueAt = start + (threadSeconds() - start) / SHARE_OF_TIME;
}
