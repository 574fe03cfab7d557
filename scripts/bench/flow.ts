// TypeScript workflows: speed-up on threads, the cost of a node beside piscina's of a call, large values, and growth.
import { copyFileSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import process from "node:process";
import { formatCount } from "../../src/base/units.ts";
import { ROOT } from "../toolchain.ts";
import { compare, type Contender, DROVER, mpich, ROUNDS } from "./measure.ts";
import { printRatios, printResults } from "./results.ts";

const STEPS = "1000000000";
const EMPTY_CALLS = "100000";

const EMPTY = `import { tasks, workflow } from "drover";
const t = tasks(import.meta.url, { nothing(_: number) {}, plus: (a: number, b: number) => a + b });
export default workflow("empty", (g, [count, shape]) => {
  if (shape === "tree") {
    const leaves = Array.from({ length: +count / 2 }, (_, at) => g.call(t.plus, [at, 0]));
    return g.reduce(leaves, (left, right) => g.call(t.plus, [left, right]));
  }
  for (let at = 0; at < +count; at++) g.call(t.nothing, [at]);
});
`;

const PISCINA = `import { Piscina } from "piscina";
const pool = new Piscina({ filename: new URL("./nothing.mjs", import.meta.url).href, minThreads: 2, maxThreads: 2 });
await Promise.all(Array.from({ length: +process.argv[2] }, (_, at) => pool.run(at)));
process.exit();
`;

const LARGE = `import { tasks, workflow } from "drover";
const t = tasks(import.meta.url, {
  make: () => new Float64Array(100 * 2 ** 17).fill(0.5),
  sum: (numbers: Float64Array) => numbers.reduce((total, number) => total + number, 0),
});
export default workflow("large", async (g) => {
  if (await g.call(t.sum, [g.call(t.make, [])]) !== 50 * 2 ** 17) throw new Error("the array was damaged");
});
`;

function flow(file: string, flags: string[], args: string[] = [], launcher: string[] = []): Contender {
  return { argv: [...launcher, DROVER, "run", "--skip-rescue", ...flags, file, "--", ...args] };
}

function integral(): void {
  copyFileSync(`${ROOT}/examples/flows/integral.ts`, "integral.ts");
  const contenders: Record<string, Contender> = { serial: flow("integral.ts", ["--mode", "serial"], [STEPS, "16"]) };
  for (let threads = 1; threads <= Math.max(2, availableParallelism()); threads *= 2) {
    contenders[`-j ${threads}, 16 branches`] = flow("integral.ts", ["-j", `${threads}`], [STEPS, "16"]);
  }
  contenders["-j 2, 1,024 branches"] = flow("integral.ts", ["-j", "2"], [STEPS, "1024"]);
  const costs = compare(contenders, { rounds: Math.min(3, ROUNDS) });
  const one = costs["-j 1, 16 branches"]!.seconds;
  printResults(`The integral of sin x in ${formatCount(Number(STEPS))} steps`, [
    ["", "time", "speed-up", "target"],
    ...Object.entries(costs).map(([name, { seconds }]) => [
      name,
      `${seconds.toFixed(2)} s`,
      (one / seconds).toFixed(2),
      name === "-j 2, 16 branches" ? "at least 1.8" : "",
    ]),
  ]);
}

function emptyCalls(): void {
  writeFileSync("empty.ts", EMPTY);
  writeFileSync("pool.mjs", PISCINA);
  writeFileSync("nothing.mjs", "export default () => {};\n");
  mkdirSync("node_modules");
  symlinkSync(`${ROOT}/node_modules/piscina`, "node_modules/piscina");
  const costs = compare({
    "piscina on Node": { argv: ["node", "pool.mjs", EMPTY_CALLS] },
    "piscina on Bun": { argv: [process.execPath, "pool.mjs", EMPTY_CALLS] },
    drover: flow("empty.ts", ["-j", "2"], [EMPTY_CALLS]),
  });
  printRatios(`${formatCount(Number(EMPTY_CALLS))} empty functions on 2 threads`, costs, { drover: "at most 2" });
}

function largeValue(): void {
  writeFileSync("large.ts", LARGE);
  const contenders = { threads: flow("large.ts", []), "3 ranks": flow("large.ts", [], [], mpich(3)) };
  printRatios("A 100 MB typed array from one node to another", compare(contenders, { rounds: Math.min(3, ROUNDS) }));
}

function growth(): void {
  writeFileSync("empty.ts", EMPTY);
  const rows = ["flat", "tree"].flatMap((shape) =>
    [100_000, 300_000, 1_000_000].map((count) => {
      const fresh = flow("empty.ts", ["-j", "2"], [`${count}`, shape]);
      const resumed = { argv: fresh.argv.filter((word) => word !== "--skip-rescue") };
      const costs = compare({ fresh, resumed }, { rounds: 1, withMemory: true });
      const { seconds, megabytes } = costs.fresh;
      return [
        `${formatCount(count)} ${shape}`,
        `${seconds.toFixed(1)} s`,
        `${(1e6 * seconds / count).toFixed(1)} µs`,
        `${megabytes.toFixed(0)} MB`,
        `${(2 ** 20 * megabytes / count).toFixed(0)} B`,
        `${costs.resumed.seconds.toFixed(1)} s`,
      ];
    })
  );
  printResults("Growth (targets: no rise in the cost of a node, and at most 800 MB for 1M)", [
    ["nodes", "time", "a node", "memory", "a node", "resume"],
    ...rows,
  ]);
}

const PARTS: Record<string, () => void> = { integral, empty: emptyCalls, large: largeValue, growth };

/** `args` choose among the parts. */
export function run(args: string[]): void {
  const unknown = args.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new Error(`there is no part '${unknown}'; choose from ${Object.keys(PARTS).join(", ")}`);
  for (const name of args.length > 0 ? args : Object.keys(PARTS)) PARTS[name]!();
}
