// Local times, in the two forms that Pegasus's tools read.
import { utcOffsetAt } from "../../../ffi/time-zone.ts";

function isoText(seconds: number): string {
  return new Date(seconds * 1000).toISOString();
}

/** 2026-12-25T08:35:37.858-08:00 */
export function isoLocalTime(seconds: number): string {
  const east = utcOffsetAt(seconds);
  return `${isoText(seconds + east).slice(0, -1)}${east < 0 ? "-" : "+"}${isoText(Math.abs(east)).slice(11, 16)}`;
}

/** 12/25/26 08:35:37 */
export function dagmanTime(seconds: number): string {
  return isoLocalTime(seconds).replace(/^..(..)-(..)-(..)T(.{8}).*/, "$2/$3/$1 $4");
}
