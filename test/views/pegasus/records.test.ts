import { expect, test } from "bun:test";
import { hostname } from "node:os";
import { mpiTest, NAME, site } from "./reference.ts";

const TIME = /start="(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d)"/g;
const steady = (text) =>
  text.replace(TIME, "start=T").replace(/(duration|runtime)=\d+\.\d{3},/g, "$1=S,").replace(/pid=\d+/, "pid=P");
const summaryOf = (stdout) => /\[cluster-summary (.*), extra/.exec(stdout)[1];

mpiTest("records have the reference's fields, and start on a line of their own", async () => {
  const folder = site({
    "w.dag": `#@ 1 ns::first:1.0 ID1 \nTASK A -m 10 -c 2  printf  unfinished
      TASK B sh -c "exit 3"\nTASK C sh -c "kill -9 $$"\nTASK D nowhere\n\nEDGE A B\n`,
  });
  const { code, stdout } = await folder.withWorkers(1, ["--host-cpus", "2", "w.dag"]);
  const record = (head, status, app, request = "cpus=1, memory=0") =>
    `[cluster-task ${head}, start=T, duration=S, status=${status}, app="${app}", hostname="${hostname()}", slot=1, ${request}]`;
  const lines = steady(stdout).trimEnd().split("\n");
  expect([code, ...lines.slice(0, 2), ...lines.slice(2, 5).sort(), ...lines.slice(5)]).toEqual([
    1,
    "unfinished",
    record("id=1, name=A", 0, "printf", "cpus=2, memory=10"),
    record("name=B", 768, "sh"),
    record("name=C", 9, "sh"),
    record("name=D", 256, "nowhere"),
    `[cluster-summary stat="failed", tasks=4, submitted=4, succeeded=1, failed=3, extra=0, start=T, duration=S, pid=P, ` +
    `app="${NAME}", runtime=S, slots=1, cpus=2]`,
  ]);
});

test("a task that passes on a retry is no failure, and the summary ignores -o", async () => {
  const folder = site({ "w.dag": "TASK a -t 2 sh -c 'mkdir tried || exit 0; exit 1'\nTASK b true" });
  const run = () => folder.alone(["-j1", "-o", "out", "w.dag"]);
  const { code, stdout } = await run();
  expect([code, summaryOf(stdout)]).toEqual([0, `stat="ok", tasks=2, submitted=3, succeeded=2, failed=0`]);
  expect([stdout.includes("cluster-task"), folder.read("out").match(/cluster-\w+/g).length]).toEqual([false, 3]);
  expect(summaryOf((await run()).stdout)).toBe(`stat="ok", tasks=2, submitted=0, succeeded=0, failed=0`);
});

test("a DAG without tasks succeeds", async () => {
  const { code, stdout } = await site({ "w.dag": "# nothing\n" }).alone(["-j1", "w.dag"]);
  expect([code, summaryOf(stdout)]).toEqual([0, `stat="ok", tasks=0, submitted=0, succeeded=0, failed=0`]);
});

test("a very long id fits its record", async () => {
  const id = "x".repeat(3000);
  expect((await site({ "w.dag": `TASK ${id} true` }).alone(["-j1", "w.dag"])).stdout).toContain(`name=${id}, start=`);
});

test.each([["UTC", "+00:00"], ["PST8", "-08:00"], ["<+0545>-5:45", "+05:45"]])(
  "times are local under TZ=%s",
  async (TZ, offset) => {
    const before = Date.now();
    const { stdout } = await site({ "w.dag": "TASK a true" }).alone(["-j1", "w.dag"], { env: { TZ } });
    const times = [...stdout.matchAll(TIME)].map((match) => match[1]);
    expect(times.map((time) => time.slice(-6))).toEqual([offset, offset]);
    for (const time of times) expect(Date.parse(time)).toBeWithin(before - 1000, Date.now() + 1000);
  },
);
