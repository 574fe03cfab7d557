// The work of `drover eval`.
import { DroverError } from "../base/errors.ts";
import type { Candidate } from "./match.ts";

export interface Evaluated {
  readonly type: string;
  /** The value in ClassAd notation. */
  readonly text: string;
  /** `{"type": …, "value": …}` as finished text, because JSON.stringify cannot print 64-bit integers. */
  readonly json: string;
  readonly warnings: readonly string[];
}

/** Refuses bad syntax. With a site, `other.` and plain names read its attributes. */
export function evaluateText(_text: string, _site?: Candidate): Evaluated {
  throw new DroverError("expressions cannot be evaluated yet");
}
