// An elastic run as `status` and `report` show it.
import { expect } from "bun:test";
import { parse } from "csv-parse/sync";
import { codesOf, elasticFolder, gates } from "../../engine/elastic/support.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { sharedRig } from "../../support/rig.ts";
import { json, statusWhen } from "../fixtures.ts";
import { sharedBrowser } from "./browser.ts";

const rig = sharedRig({}), open = sharedBrowser();

needs(NAMESPACES, "ip", "chromium")("hosts come and go, and the run stays one", async () => {
  const dag = `TASK bad -p 1 false\n${gates(["a", "b", "c"])}${gates(["big", "bigger"], "-c 4")}`;
  const folder = elasticFolder({ "w.dag": dag }, await rig());
  const join = (who, cpus = 1) => folder.join(who, ["w.dag", "--host-cpus", String(cpus)]);
  const status = async (...args) => (await folder.drover(["status", "w.dag", ...args])).stdout;
  const processes = {};
  for (const who of ["first", "stays", "dies"]) {
    processes[who] = join(who);
    await folder.taskOf(who);
  }
  await statusWhen(folder, "w.dag", ({ shortages, running }) => shortages.length > 0 && running === 3);
  expect(await status()).toMatch(/2 tasks, such as big, wait for a host with 4 CPUs\n\nHosts \(3 present, 0 gone\)/);
  expect(await status("--task", "bigger")).toContain("it is ready, and waits for a host with 4 CPUs");

  processes.dies.child.kill("SIGKILL");
  await statusWhen(folder, "w.dag", ({ hosts }) => hosts.length === 2);
  processes.first.child.kill("SIGTERM");
  const taken = await statusWhen(folder, "w.dag", ({ hosts, stays }) => hosts.length === 1 && stays[1].isCoordinator);
  expect(taken).toMatchObject({ state: "alive", runs: 1, failed: 1, running: 1 });
  expect(await status()).toMatch(
    /1 present, 2 gone.*\n.*coordinates\n.*left .* ago.*: stopped by SIGTERM\n.*lost .* ago/,
  );

  const large = join("large", 4);
  await folder.taskOf("large");
  folder.write("go", "");
  expect(await codesOf(processes.stays, large)).toEqual([1, 1]);
  const rows = parse((await folder.drover(["report", "w.dag", "--format", "csv"])).stdout, { columns: true });
  expect(rows.map(({ id, outcome }) => `${id} ${outcome}`).sort())
    .toEqual(["a done", "a interrupted", "b done", "bad failed", "big done", "bigger done", "c done", "c lost"]);

  const { stays, start, seconds } = await json(folder, ["status", "w.dag"]);
  const present = stays.reduce((sum, { cpus, joined, left }) => sum + cpus * ((left ?? start + seconds) - joined), 0);
  const { coreSeconds: { allocated, busy }, advice } = await json(folder, ["report", "w.dag"]);
  expect(allocated).toBeCloseTo(present, 3);
  expect(busy).toBeCloseTo(rows.reduce((sum, row) => sum + row.cpus * row.seconds, 0), 2);
  expect(advice.join()).not.toMatch(/time limit|Request/);

  const page = await open(folder);
  expect(await page.innerText("header")).toContain("elastic, 4 hosts in all, up to 5 cores at once");
  expect(await page.locator("#hosts td:last-child").allTextContents()).toEqual([
    "lost",
    "stopped by SIGTERM",
    "stayed",
    "stayed",
  ]);
  expect(await page.locator("#timeline .bar.cut").count()).toBe(2);
});
