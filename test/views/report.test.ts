import { statSync } from "node:fs";
import { afterAll, expect, test } from "bun:test";
import { parse } from "csv-parse/sync";
import { chromium } from "playwright-core";
import { scratch, until } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { AWKWARD_IDS, GATE, MIXED, pastRun, statusWhen, TWO_SLOTS, waves } from "./fixtures.ts";

const STDERR = '</pre><img src="missing.png" onerror="alert(1)"><script>alert(2)</script> &amp;';
const AWKWARD = {
  "w.dag": AWKWARD_IDS.map((id) => `TASK ${id} ./<b>fail\n`).join(""),
  "<b>fail": `#!/bin/sh\necho '${STDERR}' >&2; exit 1\n`,
};

let browser;
afterAll(() => browser?.close());

/** Opens a run's page, and makes sure that it asks for nothing else and has no figure that is not one. */
async function open(folder) {
  expect(await folder.drover(["report", "w.dag", "--output", "report.html"])).toMatchObject({ code: 0, stdout: "" });
  browser ??= await chromium.launch({ executablePath: Bun.which("chromium") });
  const page = await browser.newPage({ offline: true });
  const [requests, complaints] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  for (const event of ["console", "pageerror", "dialog"]) page.on(event, (what) => complaints.push(what));
  await page.goto(`file://${folder.path("report.html")}`);
  expect([requests, complaints]).toEqual([[page.url()], []]);
  expect(folder.read("report.html")).not.toMatch(/NaN|Infinity|undefined|https?:/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
  return page;
}

/** A run that is killed at its gate, and then resumed. `whileAlive` is called before that. */
async function killedAndResumed(whileAlive) {
  const folder = scratch({ "w.dag": MIXED, gate: GATE });
  const run = folder.drover(["w.dag", ...TWO_SLOTS]);
  await statusWhen(folder, "w.dag", ({ running, failed }) => running === 1 && failed === 1);
  await until(() => folder.lines("w.dag.rescue").length === 1);
  await whileAlive?.(folder);
  run.child.kill("SIGKILL");
  await run;
  folder.write("open", "");
  await folder.drover(["w.dag", ...TWO_SLOTS]);
  return folder;
}

needs("chromium")("the page shows a live run, and the same run after a kill and a resume", async () => {
  const page = await open(
    await killedAndResumed(async (folder) => {
      const live = await open(folder);
      expect(await live.innerText("h1")).toContain("alive");
      expect(await live.textContent("#timeline")).toContain("slow: running");
    }),
  );
  expect(await page.locator("h2").allInnerTexts()).toEqual([
    ...["Cores in use", "Timeline by host", "Where the idle time went", "What to request next time"],
    ...["Failures", "Slowest tasks", "Durations by program", "Critical path", "Runs", "Tasks"],
  ]);
  expect(await page.locator("#timeline .bar").count()).toBe(8);
  expect(await page.locator("#timeline .bar.failed").count()).toBe(4);
  expect((await page.locator("#cores path[class^=c]").first().boundingBox()).height).toBeGreaterThan(20);
  expect(await page.innerText("#failures")).toMatch(/kept 2 more from running[^]*bad on .* exit code 3[^]*\noops/);
  expect(await page.innerText("#runs")).toContain("killed without warning");
});

needs("chromium")("ids, programs and stderr stay text on the page", async () => {
  const folder = scratch(AWKWARD);
  await folder.drover(["w.dag"]);
  const page = await open(folder);
  expect(await page.locator("img").count()).toBe(0);
  // The page's own script and its data.
  expect(await page.locator("script").count()).toBe(2);
  const listed = await page.locator("#tasks td:first-child").allTextContents();
  expect(listed.slice(0, -1)).toEqual(AWKWARD_IDS.slice(0, -1));
  const ids = await page.locator("summary b").allTextContents();
  expect(ids).toEqual(expect.arrayContaining(AWKWARD_IDS.slice(0, -1)));
  expect(await page.locator("pre").first().textContent()).toEndWith(STDERR);
  expect(await page.innerText("#programs")).toContain("<b>fail");
});

needs("chromium")("a run with many tasks, hosts and programs makes a small page", async () => {
  const tasks = waves(50000, 1000).map((task, at) => ({
    ...task,
    host: at % 250,
    program: `p${at % 2000}`,
    fails: at % 7 === 0,
  }));
  const folder = pastRun(Array(250).fill({ cpus: 4 }), tasks);
  const page = await open(folder);
  const tableData = (await page.textContent("#tasks script")).length;
  expect(tableData / tasks.length).toBeLessThan(30);
  expect(statSync(folder.path("report.html")).size - tableData).toBeLessThan(1e6);
  expect(await page.locator("*").count()).toBeLessThan(5000);
  expect(await page.textContent("#timeline")).toContain("n8 +7");
});

needs("chromium")("a run in which nothing ran has a page too", async () => {
  const folder = scratch({ "w.dag": "TASK join :\n" });
  await folder.drover(["w.dag"]);
  expect(await (await open(folder)).innerText("#critical-path")).toContain("No task has run");
});

test("the CSV file and the trace have every attempt of every run", async () => {
  const folder = await killedAndResumed();
  const rows = parse((await folder.drover(["report", "w.dag", "--format", "csv"])).stdout, { columns: true });
  expect(rows.map(({ run, id, attempt, outcome, exitCode }) => `${run} ${id} ${attempt} ${outcome} ${exitCode}`).sort())
    .toEqual([
      ...["1 bad 1 failed 3", "1 bad 2 failed 3", "1 ok 1 done 0", "1 slow 1 interrupted "],
      ...["2 bad 1 failed 3", "2 bad 2 failed 3", "2 last 1 done 0", "2 slow 1 done 0"],
    ]);
  await folder.drover(["report", "w.dag", "--output", "trace.json"]);
  const { traceEvents } = JSON.parse(folder.read("trace.json"));
  const slices = traceEvents.filter(({ ph }) => ph === "X");
  expect(slices.map(({ name }) => name)).toEqual(rows.map(({ id }) => id));
  slices.forEach(({ dur }, at) => expect(dur / 1e6).toBeCloseTo(Number(rows[at].seconds), 4));
  expect(traceEvents.find(({ name }) => name === "process_name").args.name).toBe(rows[0].host);
  // Perfetto drops slices that overlap on one thread.
  for (const thread of Map.groupBy(slices.sort((left, right) => left.ts - right.ts), ({ tid }) => tid).values()) {
    thread.slice(1).forEach(({ ts }, at) => expect(ts).toBeGreaterThanOrEqual(thread[at].ts + thread[at].dur));
  }
});

test("ids stay text in a spreadsheet, and a report never replaces the run's own files", async () => {
  const folder = scratch(AWKWARD);
  await folder.drover(["w.dag"]);
  await folder.drover(["report", "w.dag", "--output", "attempts.CSV"]);
  expect(parse(folder.read("attempts.CSV"), { columns: true }).map(({ id }) => id).sort())
    .toEqual(AWKWARD_IDS.map((id) => id.replace(/^=/, "'=")).sort());
  for (const output of ["./w.dag", "w.dag.journal", "w.dag.rescue", "no/folder.html"]) {
    expect((await folder.drover(["report", "w.dag", "--output", output])).code).toBe(2);
  }
  expect(folder.read("w.dag")).toBe(AWKWARD["w.dag"]);
});
