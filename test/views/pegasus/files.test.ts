import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { hostname } from "node:os";
import { mpiTest, site } from "./reference.ts";

const RETRY =
  "TASK A -t 2 -m 10 sh -c 'echo out; echo err >&2; mkdir tried 2>&- || exit 0; exit 1'\nTASK B true\nEDGE A B";
const withoutTimes = (lines, time) =>
  lines.map((line) => time.test(line) ? line.replace(time, "") : `no time: ${line}`);

mpiTest("jobstate.log and the resource log tell each attempt, and are added to", async () => {
  const folder = site({ "sub/w.dag": RETRY });
  const args = ["--jobstate-log", "--host-cpus", "2", "--host-memory", "100", "sub/w.dag"];
  await folder.withWorkers(1, args);
  await folder.withWorkers(1, args);
  const story = (id, number, result) => [
    ...["SUBMIT", "EXECUTE", "JOB_TERMINATED"].map((event) => `${id} ${event} ${number}.0 - - ${number}`),
    `${id} ${result} - - ${number}`,
  ];
  const [started, finished] = ["INTERNAL *** PMC_STARTED ***", "INTERNAL *** PMC_FINISHED 0 ***"];
  expect(withoutTimes(folder.lines("sub/jobstate.log"), /^\d{10}\.\d{6} /)).toEqual([
    started,
    ...story("A", 1, "JOB_FAILURE 256"),
    ...story("A", 2, "JOB_SUCCESS 0"),
    ...story("B", 3, "JOB_SUCCESS 0"),
    finished,
    started,
    finished,
  ]);
  const [idle, runningA] = ["1,2,100", "0,1,90"];
  expect(withoutTimes(folder.lines("sub/w.dag.resource"), /^\d{10}\.\d{6},/))
    .toEqual([idle, runningA, idle, runningA, idle, "0,1,100", idle, idle].map((free) => `${free},${hostname()}`));
});

mpiTest("--monitord-hack imitates DAGMan, with files for each attempt", async () => {
  const folder = site({ "sub/w.dag": RETRY, "sub/w.dag.dagman.out": "old\n", "sub/B.out.000": "earlier" });
  const { stdout } = await folder.withWorkers(1, ["--monitord-hack", "-o", "ignored", "sub/w.dag"]);
  const pid = /^\[cluster-summary .*pid=(\d+).*\n$/.exec(stdout)[1];
  const story = (id, number, result) => [
    `Submitting Condor Node ${id} job(s)...`,
    ...["SUBMIT", "EXECUTE", "JOB_TERMINATED"].map((event) =>
      `Event: ULOG_${event} for Condor Node ${id} (${number}.0)`
    ),
    `Node ${id} job proc (${number}.0) ${result}.`,
  ];
  expect(withoutTimes(folder.lines("sub/w.dag.dagman.out"), /^\d\d\/\d\d\/\d\d \d\d:\d\d:\d\d /).slice(1)).toEqual([
    "** condor_scheduniv_exec.0.0 (CONDOR_DAGMAN) STARTING UP",
    `** PID = ${pid}`,
    "Parsing w.dag ...",
    ...story("A", 1, "failed with status 256"),
    ...story("A", 2, "completed successfully"),
    ...story("B", 3, "completed successfully"),
    `**** condor_scheduniv_exec.0.0 (condor_DAGMAN) pid ${pid} EXITING WITH STATUS 0`,
  ]);
  expect(folder.read("sub/A.out.000")).toMatch(/^out\n\[cluster-task name=A, .*status=256.*\]\n$/);
  expect(folder.read("sub/A.out.001")).toContain("status=0");
  expect(["A.err.001", "B.out.000", "B.err.001"].map((name) => folder.read(`sub/${name}`))).toEqual([
    "err\n",
    "earlier",
    "",
  ]);
  expect(["ignored", "sub/jobstate.log"].map(folder.has)).toEqual([false, false]);
});

mpiTest("a parent's end is logged before its child is submitted, however fast they run", async () => {
  const ids = Array.from({ length: 100 }, (_, at) => `t${at}`);
  const dag = ids.map((id, at) =>
    `TASK ${id} seq ${at % 10 === 5 ? 100_000 : 0}\n${at ? `EDGE t${at - 1} ${id}\n` : ""}`
  );
  for (
    const launch of [(folder, args) => folder.alone(["-j2", ...args]), (folder, args) => folder.withWorkers(2, args)]
  ) {
    const folder = site({ "w.dag": dag.join("") });
    await launch(folder, ["--jobstate-log", "-o", "/dev/null", "w.dag"]);
    expect(folder.lines("jobstate.log").slice(1, -1).map((line) => line.split(" ", 3).slice(1).join(" ")))
      .toEqual(
        ids.flatMap((id) => ["SUBMIT", "EXECUTE", "JOB_TERMINATED", "JOB_SUCCESS"].map((event) => `${id} ${event}`)),
      );
  }
});

test("--per-task-stdio works without the profile, and fails a task whose files cannot be made", async () => {
  const folder = site({ "w.dag": "TASK a echo a\nTASK b true", "b.err.000/in-the-way": "" });
  const { code, stdout, stderr } = await folder.drover(["--per-task-stdio", "w.dag"]);
  expect([code, stdout, stderr]).toEqual([1, "", expect.stringContaining("cannot create b.err.000: Is a directory")]);
  expect([folder.read("a.out.000"), folder.read("a.err.000"), folder.has("w.dag.resource")]).toEqual([
    "a\n",
    "",
    false,
  ]);
});

const numberedFiles = (folder) => readdirSync(folder.dir).filter((name) => /\.\d+$/.test(name));

test("output that a crashed run of the reference left is merged, and a batch job's log is not", async () => {
  const ranks = Array.from({ length: 11 }, (_, at) => at + 1);
  const leftovers = ranks.flatMap((rank) => [[`w.dag.out.${rank}`, `o${rank} `], [`w.dag.err.${rank}`, `e${rank} `]]);
  const folder = site({ "w.dag": "TASK a echo new", "w.dag.out.48213": "log", ...Object.fromEntries(leftovers) });
  await folder.drover(["w.dag", "-o", "all", "-e", "all"]);
  expect(folder.read("all")).toBe(`${ranks.map((rank) => `o${rank} e${rank} `).join("")}new\n`);
  expect(numberedFiles(folder)).toEqual(["w.dag.out.48213"]);
});

mpiTest("what a crash during the reference's own merge left is merged too", async () => {
  const folder = site({ "w.dag": "TASK a true", "w.dag.out.2": "cut o" });
  expect((await folder.withWorkers(2, ["w.dag"])).stdout).toStartWith("cut o\n[cluster-task");
  expect(numberedFiles(folder)).toEqual([]);
});

test("leftovers stay if they cannot be copied, or are the destination", async () => {
  const folder = site({ "w.dag": "TASK a echo new", "w.dag.out.1": "old\n" });
  expect((await folder.drover(["w.dag", "-o", "/dev/full"])).code).toBe(1);
  await folder.drover(["w.dag", "-o", "w.dag.out.1"]);
  expect(folder.read("w.dag.out.1")).toBe("old\nnew\n");
});
