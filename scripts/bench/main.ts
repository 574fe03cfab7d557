// `npm run bench` runs the usual benchmarks; `npm run bench -- NAME [ARGS]` runs one. See docs/performance.md.
import process from "node:process";
import { installPackages, TEST_PACKAGES } from "../system-packages.ts";
import { dagman } from "./dagman.ts";
import { run as decisions } from "./decisions.ts";
import { dispatch } from "./dispatch.ts";
import { elastic } from "./elastic.ts";
import { files } from "./files.ts";
import { idle, workerMemory } from "./footprint.ts";
import { run as jdl } from "./jdl.ts";
import { run as flow } from "./flow.ts";
import { huge, load, shapes } from "./load.ts";
import { inScratchFolder } from "./measure.ts";
import { run as order } from "./order.ts";
import { chained, flat, memoryBound, mixed, peers, start } from "./overhead.ts";
import { run as python } from "./python.ts";
import { heavyTail, messages, scaleCheck } from "./queues.ts";
import { run as scale } from "./scale.ts";
import { startRate } from "./start-rate.ts";
import { views } from "./views.ts";

type Benchmark = (args: string[]) => void | Promise<void>;

const USUAL: Record<string, Benchmark> = {
  flat,
  "start-rate": startRate,
  peers,
  chain: chained,
  "memory-bound": memoryBound,
  mixed,
  start,
  load,
  files,
  huge,
  shapes,
  dispatch,
  elastic,
  messages,
  "heavy-tail": heavyTail,
  idle,
  decisions,
  views,
  flow,
  python,
  jdl,
  dagman,
};

/** These take long or need arguments. */
const ON_REQUEST: Record<string, Benchmark> = {
  "worker-memory": workerMemory,
  scale,
  "scale-check": scaleCheck,
  order,
};

const PACKAGES = {
  "mpich": TEST_PACKAGES["mpich"]!,
  "openmpi-bin": TEST_PACKAGES["openmpi-bin"]!,
  "iproute2": TEST_PACKAGES["iproute2"]!,
  "procps": "pgrep",
  "make": "make",
  "ninja-build": "ninja",
  "parallel": "parallel",
  "time": "time",
};

const [name, ...args] = process.argv.slice(2);
const all = { ...USUAL, ...ON_REQUEST };
if (name !== undefined && !Object.hasOwn(all, name)) {
  console.error(`There is no benchmark '${name}'. Choose from: ${Object.keys(all).join(", ")}`);
  process.exit(2);
}
if (installPackages(PACKAGES).length > 0) process.exit(1);
for (const benchmark of name === undefined ? Object.values(USUAL) : [all[name]!]) {
  await inScratchFolder(() => benchmark(args));
}
