// Nothing is dropped silently, and the shortcuts for large files change no result.
import { expect, test } from "bun:test";
import { NameTable } from "../../../src/inputs/dagman/names.ts";
import { scratch } from "../../support/drover.ts";
import { dagman } from "./support.ts";

test("the table of names numbers each once, as it grows", () => {
  const table = new NameTable(), names = Array.from({ length: 5000 }, (_, at) => `n${at}`);
  expect(names.every((name) => table.add(name))).toBe(true);
  expect(names.some((name) => table.add(name))).toBe(false);
  expect(names.map((name) => table.find(name))).toEqual([...names.keys()]);
  expect(table.find("n")).toBeUndefined();
});

test("a line that has no effect gets a note, and so does a file that queues nothing", async () => {
  const sub = "executable = say\nused = 0\narguments = $(used)\nargumnets = 1\nqueue matching *.none\noutput = late\n";
  const { stderr } = await dagman("", { "j.sub": sub }).drover(["check", "j.sub"]);
  expect(stderr).toContain("j.sub:4: ignoring argumnets: drover knows no such command");
  expect(stderr).toContain("j.sub:6: ignoring output: no queue statement follows");
  expect(stderr).toContain("j.sub queues no process");
});

test.each([['say="a \\"b"', "double quote"], ['request_cpus="many"', "request_cpus"]])(
  "faulty VARS %s after plain ones are refused by node",
  async (vars, cause) => {
    const { code, stderr } = await dagman(`JOB A s.sub\nVARS A say="a"\nJOB B s.sub\nVARS B ${vars}\n`).go();
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
    expect(stderr).toContain("w.dag:3: that is with the VARS of node 'B'");
  },
);

test("a FINAL node that overrules a failure says so", async () => {
  const { code, stderr } = await dagman('JOB A s.sub\nVARS A code="3"\nFINAL F s.sub\n').go();
  expect([code, stderr]).toEqual([0, expect.stringContaining("the FINAL node F succeeded")]);
});

test("a file inside an output folder is remapped", async () => {
  const folder = dagman("JOB A j.sub\n", {
    "j.sub": "shell = mkdir o; echo x > o/x; echo y > o/y\ntransfer_output_files = o\n" +
      'transfer_output_remaps = "o/x = kept/x"\nqueue\n',
  });
  expect((await folder.go()).code).toBe(0);
  expect([folder.lines("kept/x"), folder.lines("o/y")]).toEqual([["x"], ["y"]]);
});

test("a view from another folder finds the files that the DAG names", async () => {
  const folder = dagman("SUBDAG EXTERNAL S in.dag\n", { "in.dag": 'JOB X s.sub\nVARS X code="2"\n' });
  await folder.go();
  const { stdout } = await scratch({}).drover(["status", folder.path("w.dag")]);
  expect(stdout).toContain(`$ ${folder.path("say")} 2 X`);
});
