const ORIGIN = performance.timeOrigin;
const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** Seconds since 1970. Unlike Date.now it has microseconds and never jumps. */
export function currentTime(): number {
  return (ORIGIN + performance.now()) / 1000;
}

/** Blocks the thread, event loop included. */
export function sleepSync(seconds: number): void {
  Atomics.wait(neverNotified, 0, 0, seconds * 1000);
}
