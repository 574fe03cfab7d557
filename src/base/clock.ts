const ORIGIN = performance.timeOrigin;

/** Seconds since 1970. Unlike Date.now it has microseconds and never jumps. */
export function currentTime(): number {
  return (ORIGIN + performance.now()) / 1000;
}
