import { statSync } from "node:fs";
import { expect, test } from "bun:test";
import { parse } from "csv-parse/sync";
import { scratch, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { AWKWARD_IDS, GATE, MIXED, pastRun, statusWhen, TWO_SLOTS, waves } from "../fixtures.ts";
import { sharedBrowser } from "./browser.ts";
import { pipeline, simulatedRun, times } from "./simulated.ts";

const STDERR = '</pre><img src="missing.png" onerror="alert(1)"><script>alert(2)</script> &amp;';
const AWKWARD = {
  "w.dag": AWKWARD_IDS.map((id) => `TASK ${id} ./<b>fail\n`).join(""),
  "<b>fail": `#!/bin/sh\necho '${STDERR}' >&2; exit 1\n`,
};

const open = sharedBrowser();
const rowsOf = (page, section) =>
  page.$$eval(`${section} tbody tr`, (rows) => rows.map(({ cells }) => Array.from(cells, (cell) => cell.textContent)));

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
  // From the latest run to the first: done, failed and cut off.
  const runs = await rowsOf(page, "#runs");
  expect(runs.map((cells) => cells.slice(-4, -1).join())).toEqual(["2,1,0", "1,1,1"]);
  expect(await page.innerText("#failures .blocks")).toBe("It blocks 2 tasks: child, grandchild");
  expect(await page.innerText("#earlier-failures")).toMatch(/^3 attempts failed[^]*run 2, try 1[^]*run 1, try 2/);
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

needs("chromium")("the table of 100,000 tasks can be searched, filtered, sorted and paged", async () => {
  const tasks = waves(100000, 8).map((task, at) => ({ ...task, host: at % 2, fails: at === 77777 }));
  tasks[4242].seconds = 99;
  const page = await open(pastRun([{ cpus: 4 }, { cpus: 4 }], tasks));
  const names = async () => (await rowsOf(page, "#tasks")).map(([name]) => name);
  expect(await page.innerText("#tasks output")).toBe("1 to 25 of 100,000");
  await page.click("#tasks [name=next]");
  expect((await names())[0]).toBe("t25");
  await page.click("#tasks th >> text=Time");
  expect((await rowsOf(page, "#tasks"))[0]).toEqual(["t4242", "done", "1m39s", "n0", "1", "work"]);
  await page.click("#tasks th >> text=Task");
  expect((await names()).slice(9, 12)).toEqual(["t9", "t10", "t11"]);
  await page.click("#tasks th >> text=Task");
  await page.fill("#tasks input", "T9999 n1");
  expect(await names()).toEqual(["t99999", "t99997", "t99995", "t99993", "t99991", "t9999"]);
  await page.selectOption("#tasks select", "failed");
  expect(await page.innerText("#tasks output")).toBe("No task matches");
  await page.fill("#tasks input", "");
  expect(await names()).toEqual(["t77777"]);
});

test("beyond 100,000 tasks the table keeps the failed and the slowest, and names the command for the rest", async () => {
  const tasks = waves(100001, 8).map((task, at) => ({ ...task, seconds: 1 + at / 1e5, fails: at === 5 }));
  const { stdout } = await pastRun([{ cpus: 8 }], tasks).drover(["report", "w.dag"]);
  const { names } = JSON.parse(/"application\/json">(.*)<\/script>/.exec(stdout)[1]);
  expect([names.length, ...names.slice(0, 2), names.at(-1)]).toEqual([10001, "t5", "t100000", "t90001"]);
  expect(stdout).toContain("the failed and the slowest. <code>drover report w.dag --format csv</code>");
});

needs("chromium")("a failure shows stdout if stderr is empty, without colour codes, and says what is cut", async () => {
  const folder = scratch({
    "w.dag": "TASK quiet ./quiet\nTASK noisy ./noisy\nTASK wide ./wide\nTASK mute false\n",
    quiet: "#!/bin/sh\nprintf '\\033[31mError:\\033[0m no input\\n'; exit 1\n",
    noisy: "#!/bin/sh\necho result; seq 100 >&2; exit 1\n",
    wide: "#!/bin/sh\nseq -s - 5000 >&2; exit 1\n",
  });
  await folder.drover(["w.dag"]);
  const page = await open(folder);
  const textOf = (id) => page.textContent(`#failures details:has(b:text-is("${id}"))`);
  expect(await textOf("quiet")).toEndWith("\nError: no inputNothing on stderr; this is stdout. ");
  expect(await textOf("noisy")).toMatch(
    /noisy\n81\n[^]*last 20 lines of 292 bytes. drover logs w.dag noisy shows more/,
  );
  expect(await textOf("wide")).toMatch(/\n….*-5000Earlier output is cut/);
  expect(await textOf("mute")).toEndWith("Nothing on stderr or stdout.");
});

needs("chromium")("a long chain keeps its slow task, and a failure that a retry mended stays visible", async () => {
  const chain = times(30, (at) => `TASK c${at} -t 2 work ${at === 17 ? 600 : 10} ${Number(at === 3)}`);
  const page = await open(scratch(simulatedRun([chain, times(29, (at) => `EDGE c${at} c${at + 1}`)]).files));
  expect((await rowsOf(page, "#critical-path")).map(([name, , time]) => `${name} ${time}`))
    .toEqual(["c0 to c16 (17 tasks of up to 10s) 2m50s", "c17 10m00s", "c18 to c29 (12 tasks of up to 10s) 2m00s"]);
  expect((await rowsOf(page, "#slowest"))[0][0]).toBe("c17");
  expect(await page.innerText("#failures")).toMatch(/^Failures\s+1 attempt failed in earlier.*\s+c3 .*\(now done\)/);
});

needs("chromium")("long names wrap, so that every column shows on a phone", async () => {
  const long = (line) => line.replace(/\b(align|sort)/g, `$1_${"GRCh38_lane004_".repeat(5)}`);
  const lines = pipeline(12, (at) => Number(at < 5)).flat(Infinity).map(long);
  const page = await open(scratch(simulatedRun(lines, { hosts: 2, gpus: 1 }).files), { width: 375, height: 700 });
  const tooWide = await page.$$eval(
    "table",
    (tables) =>
      tables.filter((table) => table.offsetWidth > table.parentElement.offsetWidth).map((table) =>
        table.closest("section").id
      ),
  );
  expect(tooWide).toEqual([]);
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
