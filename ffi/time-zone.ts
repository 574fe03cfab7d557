// The runtimes know time zones by name only, while TZ may also hold a path or a rule.
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", { localtime_r: { args: ["bytes", "bytes"], returns: "word" } });

const time = new BigInt64Array(1);
/** struct tm in 64-bit words. */
const fields = new BigInt64Array(7);
const OFFSET_FIELD = 5;

/** Seconds east of UTC at that moment, as `date` would give them. */
export function utcOffsetAt(seconds: number): number {
  time[0] = BigInt(Math.floor(seconds));
  libc.localtime_r(time, fields);
  return Number(fields[OFFSET_FIELD]);
}
