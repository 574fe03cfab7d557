// The program of the threads that look at files.
import { takeStamps } from "./stamps/stamp.ts";
import { serve } from "./threads/serve.ts";

void serve(takeStamps);
