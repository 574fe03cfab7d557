import { expect, test } from "bun:test";
import { drawBar } from "../../src/views/display/bar.ts";
import { Pace } from "../../src/views/display/pace.ts";
import { DROVER, scratch, until } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { GATE, statusWhen } from "./fixtures.ts";

// deno-lint-ignore no-control-regex
const COLOUR = /\x1b\[\d+m/g;
const RUN = `${DROVER} run -j 3 --host-cpus 3`;

/** Runs a shell line in a pseudo-terminal. */
function inTerminal(folder, line, env = {}) {
  const all = { TERM: "xterm", NO_COLOR: "", LC_ALL: "C", SHELL: "/bin/sh", ...env };
  const run = folder.run(["script", "-qec", `stty cols 80; ${line}`, "/dev/null"], { env: all });
  let seen = "";
  run.child.stdout.on("data", (data) => seen += data);
  return Object.assign(run, { shows: (pattern) => until(() => pattern.test(seen.replace(COLOUR, ""))) });
}

/** The lines that are left on the screen. */
function screenOf(bytes) {
  return bytes.replace(COLOUR, "").split("\r\n").map((line) => line.split("\r\x1b[K").at(-1)).filter(Boolean);
}

const CHATTY = {
  gate: GATE,
  "w.dag": `TASK first ./gate one
TASK last ./gate two
TASK line echo a-line
TASK unended printf open
TASK lines seq 100000
TASK bad sh -c "echo oops >&2; exit 1"
EDGE first lines
EDGE lines bad
EDGE lines line
EDGE last unended
`,
};

needs("script")("the bar shows how the run goes, and leaves the tasks' output whole", async () => {
  const folder = scratch(CHATTY);
  const run = inTerminal(folder, `${RUN} w.dag`);
  await run.shows(/-+ 0\/6 done, 2 running, 0 failed/);
  folder.write("one", "");
  await run.shows(/#+x+-+ 3\/6 done, 1 running, 1 failed, [\d.]+\/(s|min), \w+ left/);
  folder.write("two", "");
  const { stdout } = await run;
  const screen = screenOf(stdout);
  expect(stdout).toMatch(COLOUR);
  expect(screen.slice(0, 100000).join()).toBe(Array.from({ length: 100000 }, (_, at) => at + 1).join());
  expect(screen.slice(100000, 100003).sort()).toEqual(["a-line", expect.stringMatching(/^drover: task bad/), "oops"]);
  expect(screen.slice(100003, 100005)).toEqual(["open", expect.stringMatching(/^drover: 5 done, 1 failed/)]);
  expect(screen.filter((line) => line.includes("running"))).toEqual([]);
});

needs("script")("the bar does not wipe a last line that has no line feed, and NO_COLOR takes its colours", async () => {
  const folder = scratch({ "w.dag": "TASK a printf unended\nTASK b ./gate open\n", gate: GATE });
  const run = inTerminal(folder, `${RUN} w.dag`, { NO_COLOR: "1" });
  await run.shows(/1\/2 done/);
  folder.write("open", "");
  const { stdout } = await run;
  expect(stdout).not.toMatch(COLOUR);
  expect(screenOf(stdout)).toEqual(["unended", expect.stringMatching(/^drover: 2 done/)]);
});

needs("script")("the bar gives way to what a workflow's script prints", async () => {
  const script = `import { existsSync } from "node:fs";
import { tasks, workflow } from "drover";
const t = tasks(import.meta.url, {
  async gate() {
    while (!existsSync("open")) await new Promise((done) => setTimeout(done, 20));
  },
});
export default workflow("w", async (g) => {
  await g.call(t.gate, []);
  console.log("from the script");
});`;
  const folder = scratch({ "w.ts": script });
  const run = inTerminal(folder, `${RUN} w.ts`);
  await run.shows(/1 running/);
  folder.write("open", "");
  expect(screenOf((await run).stdout)).toEqual(["from the script", expect.stringMatching(/^drover: 1 done/)]);
});

needs("script").each([
  ["with --no-progress", `${RUN} w.dag --no-progress`, {}],
  ["with --quiet", `${RUN} w.dag -q`, {}],
  ["on a dumb terminal", `${RUN} w.dag`, { TERM: "dumb" }],
  ["in the background", `set -m; ${RUN} w.dag & wait`, {}],
  ["when stderr is a pipe", `${RUN} w.dag 2>&1 | cat`, {}],
])("there is no bar %s", async (_, line, env) => {
  const folder = scratch({ "w.dag": "TASK a sh -c './gate open; echo out'\n", gate: GATE });
  const run = inTerminal(folder, line, env);
  // A bar is first drawn a moment into the run, so a run that ends sooner would have none in any case.
  await statusWhen(folder, "w.dag", ({ runningTasks }) => runningTasks[0]?.seconds > 0.7);
  folder.write("open", "");
  const { stdout } = await run;
  expect(stdout).toContain("out");
  expect(stdout).not.toContain("\x1b");
});

test("a batch log gets a plain line now and then, on a line of its own", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c 'printf unended >&2'\nTASK b ./gate open\n", gate: GATE });
  const run = folder.drover(["w.dag", "-j", "2", "--host-cpus", "2"]);
  await until(() => run.stderrSoFar().includes("1 of 2"));
  folder.write("open", "");
  const { stdout, stderr } = await run;
  expect(stdout).toBe("");
  expect(stderr).toMatch(
    /unended\ndrover: after \w+: 1 of 2 tasks done, 1 running, 0 failed; [\d.]+\/\w+, about \w+ left\n/,
  );
  expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
});

test("the bar fits a terminal of any width", () => {
  const reading = {
    total: 2e7,
    done: 1234567,
    running: 8192,
    failed: 1,
    blocked: 0,
    elapsed: 9,
    rate: 5e4,
    secondsLeft: 375,
  };
  const draw = (columns) => drawBar(reading, columns, { hasColour: false, hasUnicode: true });
  for (let columns = 1; columns < 200; columns++) expect(draw(columns).length).toBeLessThan(columns);
  expect(draw(80)).toContain("1,234,567/20,000,000 done, 8,192 running, 1 failed, 50,000/s, 6m15s left");
  expect(draw(120)).toMatch(/^█▒░{28} /);
});

test("the rate follows a change of pace, and falls while nothing ends", () => {
  const pace = new Pace(0);
  expect(pace.rate(5)).toBeUndefined();
  for (let time = 0.01; time < 100; time += 0.01) pace.note(time);
  expect(pace.rate(100)).toBeCloseTo(100, 0);
  for (let time = 101; time <= 300; time++) pace.note(time);
  expect(pace.rate(300)).toBeCloseTo(1, 1);
  expect(pace.rate(500)).toBeLessThan(0.3);
});
