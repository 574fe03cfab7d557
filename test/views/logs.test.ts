import { Buffer } from "node:buffer";
import { expect, test } from "bun:test";
import { DROVER, scratch } from "../support/drover.ts";
import { GATE, json, MIXED, pastRun, waves } from "./fixtures.ts";

const numbers = (count) => Array.from({ length: count }, (_, at) => `${at + 1}\n`).join("");

test("logs prints one task's output, any of its attempts, or that of every failure", async () => {
  const dag = `${MIXED}TASK worse /bin/sh -c "printf unended >&2; exit 1"\nTASK bytes ./bytes\n`;
  const folder = scratch({ "w.dag": dag, gate: GATE, open: "", bytes: "#!/bin/sh\nprintf '\\377\\000'\n" });
  const logs = (...args) => folder.drover(["logs", "w.dag", ...args]);
  await folder.drover(["w.dag"]);
  expect(await logs("ok")).toMatchObject({ code: 0, stdout: "hello\n", stderr: "" });
  expect((await logs("bytes")).bytes).toEqual(Buffer.from([255, 0]));
  expect((await logs("bad")).stdout).toBe("partial\noops\n");
  expect((await logs("child")).stderr).toContain("has not run: it needs bad (failed)");
  expect((await logs("last")).stderr).toContain("left no output");
  const { stdout } = await logs("--failed");
  expect(stdout).toMatch(/==> bad on \S+: exit code 3 <==\npartial\noops\n/);
  expect(stdout).toMatch(/==> worse on \S+: exit code 1 <==\nunended\n/);
  expect(stdout.match(/==>/g)).toHaveLength(2);

  folder.write("mended", "");
  await folder.drover(["w.dag"]);
  expect(await json(folder, ["logs", "w.dag", "--failed"])).toMatchObject([{
    id: "worse",
    stderr: { text: "unended" },
  }]);
  expect(await json(folder, ["logs", "w.dag", "bad"])).toMatchObject({ run: 2, outcome: "done" });
  expect(await json(folder, ["logs", "w.dag", "bad", "--attempt", "2"])).toMatchObject({ run: 1, exitCode: 3 });
  expect((await logs("bad", "--attempt", "4")).code).toBe(2);
});

test("of a large output, logs prints the end and says where the rest went", async () => {
  const folder = scratch({ "w.dag": "TASK middling seq 20000\nTASK large seq 300000\nEDGE middling large\n" });
  const logs = (...args) => folder.drover(["logs", "w.dag", ...args]);
  await folder.drover(["w.dag", "-o", "out"]);
  expect((await logs("middling")).stdout).toBe(numbers(20000));
  const tail = await logs("large");
  expect(tail.stdout.length).toBeLessThan(5000);
  expect(numbers(300000)).toEndWith(`\n${tail.stdout}`);
  expect(tail.stdout).toEndWith("300000\n");
  expect(tail.stderr).toContain(`/out from byte ${numbers(20000).length}`);
  expect((await logs("large", "--full")).stdout).toBe(numbers(300000));

  folder.write("out", "z".repeat(3e6));
  expect(await logs("large", "--full"))
    .toMatchObject({ stdout: tail.stdout, stderr: expect.stringContaining("no longer holds it") });
  await folder.drover(["w.dag", "--skip-rescue"]);
  expect((await logs("large")).stderr).toContain("the run's own stdout");
  await folder.drover(["w.dag", "--skip-rescue", "--per-task-stdio"]);
  expect((await logs("large")).stderr).toContain("large.out.000");
});

test("a reader that has seen enough is no error", async () => {
  const folder = pastRun([{ cpus: 4 }], waves(20000, 4, { fails: true }));
  for (
    const view of ["logs w.dag --failed", "status w.dag --json", "report w.dag --format csv", "graph w.dag --no-fold"]
  ) {
    const { stdout, stderr } = await folder.run([
      "sh",
      "-c",
      `{ ${DROVER} ${view}; echo $? >&2; } 2>errors | head -c 1`,
    ]);
    expect([stdout.length, stderr, folder.lines("errors").filter((line) => !line.includes("warning"))]).toEqual([
      1,
      "",
      ["0"],
    ]);
  }
});

test("a line of a command list stands for its id", async () => {
  const folder = scratch({ list: "echo 'a b' | rev\necho c\n" });
  await folder.drover(["run", "list"]);
  expect(await folder.drover(["logs", "list", "echo 'a b' | rev"])).toMatchObject({ code: 0, stdout: "b a\n" });
  const story = await json(folder, ["status", "list", "--task", "echo c"]);
  expect(story).toMatchObject({ id: expect.stringMatching(/^echo_c-/), attempts: [{ outcome: "done" }] });
});
