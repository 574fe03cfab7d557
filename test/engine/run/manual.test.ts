// The examples and tables of docs/dag.md, docs/running.md, docs/files.md and docs/pegasus.md.
import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { parseDag } from "../../../src/inputs/dag/dag.ts";
import { ROOT, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";

const page = (name) => readFileSync(`${ROOT}/docs/${name}`, "utf8");

for (
  const [name, pageTest] of [["dag.md", test], ["running.md", test], ["files.md", test], [
    "pegasus.md",
    needs("mpiexec.mpich"),
  ]]
) {
  pageTest(`the commands in docs/${name} print what it shows`, async () => {
    const files = page(name).matchAll(/`(\S+)`[^`]*:\n\n```dag\n([^`]*)```/g);
    const folder = scratch({
      ...Object.fromEntries(Array.from(files, ([, file, text]) => [file, text])),
      "bin/mpiexec": `#!/bin/sh\nexec mpiexec.mpich "$@"\n`,
    });
    const env = { PATH: `${folder.path("bin")}:${ROOT}/dist:${process.env.PATH}` };
    const steps = [...page(name).matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)];
    expect(steps.length).toBeGreaterThan(2);
    for (const [, command, stdout] of steps) {
      expect(await folder.run(["sh", "-c", command], { env }), command).toMatchObject({ code: 0, stdout });
    }
  });
}

test("the table of quoting gives the words that a task gets", () => {
  const rows = /## Quoting[^]*?## /.exec(page("dag.md"))[0].match(/^\| `.*/gm);
  for (const row of rows) {
    const [text, ...words] = Array.from(row.matchAll(/`(.*?)`/g), (match) => match[1]);
    expect(parseDag(Buffer.from(`TASK a echo ${text}`), "w.dag").spec(0).argv).toEqual(["echo", ...words]);
  }
});

test("the batch script in docs/running.md is the one that is tested", () => {
  expect(page("running.md")).toContain(readFileSync(`${ROOT}/examples/batch/slurm.sh`, "utf8"));
});

test("every option of a run and of a task is in the manual", async () => {
  const manual = readdirSync(`${ROOT}/docs`).filter((name) => name.endsWith(".md")).map(page).join("");
  const folder = scratch({ "w.dag": "TASK a --unknown 1 true" });
  const ofRun = (await folder.drover(["run", "--help"])).stdout.match(/(?<=^ {2}(-\w, )?)--(?!help)[\w-]+/gm);
  const ofTask = /a task takes (.*)/.exec((await folder.drover(["w.dag"])).stderr)[1].split(", ");
  expect([...ofRun, ...ofTask].filter((flag) => !new RegExp(`\`${flag}[\` ]`).test(manual))).toEqual([]);
});
