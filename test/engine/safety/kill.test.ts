import { expect, test } from "bun:test";
import fc from "fast-check";
import process from "node:process";
import { scratch, sleep } from "../../support/drover.ts";
import { dag, doneIds, HANGING, MODES, processesIn, signalRanks, untilDeserted, untilHanging } from "./support.ts";

const SEED = Number(process.env.SEED ?? 1);
const TASKS = 60;
/** Inside a message, beyond one, and several chunks. */
const SIZES = [10, 3000, 70_000, 10, 600, 1_200_000, 10];

/** Every ninth task fails once, after it has written its data. */
const FORWARDING = {
  "emit": `#!/bin/sh
echo $PMC_TASK >>started
printf "%0$1d $PMC_TASK\\n" 0 >/proc/self/fd/$PIPE
echo "$PMC_TASK part" >>$PMC_TASK.part
echo "$PMC_TASK said"
[ $2 != 0 ] || ! mkdir $PMC_TASK.failed 2>/dev/null
`,
  "w.dag": dag(TASKS, (at) => {
    const forwards = `-f PIPE=data/piped${at % 2} -F t${at}.part=data/parts`;
    const edge = at < 4 ? "" : `\nEDGE t${at - 4} t${at}`;
    return `TASK t${at} -t 2 ${forwards} ./emit ${SIZES[at % SIZES.length]} ${at % 9}${edge}`;
  }),
};

const results = (folder) =>
  ["piped0", "piped1", "parts"].map((name) =>
    folder.read(`data/${name}`).split("\n").map((line) => line.replace(/^0+/, (zeros) => zeros.length)).sort()
  );

let clean;
async function cleanResults() {
  if (clean) return clean;
  const folder = scratch(FORWARDING);
  expect((await folder.drover(["w.dag"])).code).toBe(0);
  expect(results(folder).flat().filter(Boolean)).toHaveLength(2 * TASKS);
  return clean = results(folder);
}

for (const { name, test, command, isMpi } of MODES) {
  test(`${name}: kill -9 at random moments changes no result (SEED=${SEED})`, async () => {
    const folder = scratch(FORWARDING);
    const moment = fc.record({ starts: fc.nat(isMpi ? 40 : 20), delay: fc.nat(8), rank: fc.nat(3) });
    let kills = 0;
    for (const { starts, delay, rank } of fc.sample(moment, { seed: SEED, numRuns: 200, unbiased: true })) {
      const [doneBefore, startedBefore] = [doneIds(folder), folder.lines("started").length];
      let result;
      const run = folder.run([...command, "w.dag", "-o", "out"]);
      run.then((ended) => result = ended);
      while (!result && folder.lines("started").length < startedBefore + starts) await sleep(0.001);
      await sleep(delay / 1000);
      if (!isMpi) run.child.kill("SIGKILL");
      else signalRanks(folder, "SIGKILL", rank === 3 ? undefined : rank);
      await run;
      await untilDeserted(folder);
      expect(folder.lines("started").slice(startedBefore).filter((id) => doneBefore.includes(id))).toEqual([]);
      expect(folder.lines("out")).toEqual(expect.arrayContaining(doneIds(folder).map((id) => `${id} said`)));
      if (result.code === 0 && doneIds(folder).length === TASKS) break;
      kills++;
    }
    expect(kills).toBeGreaterThan(0);
    expect(doneIds(folder)).toHaveLength(TASKS);
    expect(results(folder)).toEqual(await cleanResults());
  });

  test(`${name}: kill -9 leaves nothing of the tasks or the host script`, async () => {
    const folder = scratch({ ...HANGING, daemon: "#!/bin/sh\ntrap '' TERM HUP\nsleep 300 >/dev/null 2>&1 &\n" });
    const run = folder.run([...command, "w.dag", "--host-script", "./daemon"]);
    await untilHanging(folder);
    signalRanks(folder, "SIGKILL", isMpi ? 1 : 0);
    expect((await run).code).not.toBe(0);
    await untilDeserted(folder);
  });

  test(`${name}: what a finished task left in the background ends with the run`, async () => {
    const folder = scratch({ "w.dag": 'TASK a sh -c "sleep 300 >/dev/null 2>&1 & touch left"\n' });
    expect((await folder.run([...command, "w.dag"])).code).toBe(0);
    expect(folder.has("left")).toBe(true);
    await untilDeserted(folder);
  });
}

// Elsewhere drover falls back on posix_spawn, which leaves the gap that docs/recovery.md describes.
test.if(process.arch === "x64").each(["", "-f FD=out", "--cwd ."])(
  "kill -9 amid the start of tasks with options '%s' leaves none behind",
  async (options) => {
    const folder = scratch({ "w.dag": dag(200, (at) => `TASK t${at} ${options} sleep 300`) });
    for (const count of [2, 25]) {
      const run = folder.drover(["w.dag", "-j200", "--host-cpus=200"]);
      while (processesIn(folder).length <= count && run.child.exitCode === null) await sleep(0.001);
      run.child.kill("SIGKILL");
      expect((await run).signal).toBe("SIGKILL");
      await untilDeserted(folder);
    }
  },
);
