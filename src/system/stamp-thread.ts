// The program of the threads that look at files.
import { runtime } from "../../ffi/runtime.ts";
import { type StampRequest, takeStamps } from "./stamps/stamp.ts";
import { serve } from "./threads/serve.ts";

/** There may be dozens of these threads, and left to itself each would gather tens of megabytes of garbage. */
const PATHS_PER_COLLECTION = 4096;

let paths = 0;

void serve((request: StampRequest) => {
  if ((paths += request.details.length) > PATHS_PER_COLLECTION) {
    paths = 0;
    runtime.collectGarbage("young");
  }
  return takeStamps(request);
});
