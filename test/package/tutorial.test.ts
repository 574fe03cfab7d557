// The two pages that a newcomer starts from.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { user } from "../sites/jobs/support.ts";
import { ROOT } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { sharedRig, SLURM } from "../support/rig.ts";
import { followTutorial } from "./tutorial.ts";

const env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
const rig = sharedRig({ slurm: true, cpus: 2 });

test("the tutorial's part for a laptop prints what it shows", () => followTutorial(env));
needs(...SLURM)("the tutorial goes on to a Slurm job on two nodes", async () => followTutorial(env, await rig()));

const SWITCHING = readFileSync(`${ROOT}/docs/switching.md`, "utf8");
const SECTIONS = SWITCHING.split(/^## /m).slice(1).map((text) => [text.split("\n")[0], text]);

test.each(SECTIONS)("the commands for users of %s work", async (_, section) => {
  const me = user({
    sim: '#!/bin/sh\necho "sim $*"\n',
    "commands.txt": "./sim 21\n./sim 22\n",
    "seeds.txt": "2\n1\n",
    "runs.csv": "seed,note\n1,a\n",
    "a.fq": "",
    "work.dag": /```dag\n([^`]*)```/.exec(SWITCHING)[1],
    "words.dag": "JOB A job.sub\n",
    "job.sub": "executable = sim\nqueue\n",
  }, { env });
  const commands = section.match(/(?<=\| `)drover .*(?=` +\|$)/gm);
  expect(commands.length).toBeGreaterThan(5);
  for (const command of commands) {
    const { code, stderr } = await me.run(["sh", "-c", command]);
    expect(code, `${command}\n${stderr}`).toBe(0);
  }
});
