// Follows docs/tutorial.md word for word. An `sh` block is run; a `console` block is commands and what they print.
import { expect } from "bun:test";
import { readFileSync } from "node:fs";
import { user } from "../sites/jobs/support.ts";
import { ROOT } from "../support/drover.ts";

const PAGE = readFileSync(`${ROOT}/docs/tutorial.md`, "utf8");
const [LAPTOP, CLUSTER] = PAGE.split(/^## .*Move to the cluster/m);

/** Blanks out what differs from one machine or run to the next. */
const general = (text) =>
  text.replace(/ on \S+:/g, " on HOST:").replace(/job-\w+/g, "JOB").replace(/\d{4}-\d\d-\d\d [\d:]+/g, "DATE")
    .replace(/\b(in|after) [\d.m]+s/g, "$1 TIME").replace(/\d+% of \d+ CPUs?/g, "SHARE")
    .replace(/^drover: after TIME:.*\n/gm, "");

async function follow(text, me) {
  for (const [, kind, block] of text.matchAll(/```(sh|console)\n([^]*?)```/g)) {
    if (kind === "sh") {
      expect(await me.run(["sh", "-ec", block]), block).toMatchObject({ code: 0, stderr: "" });
      continue;
    }
    for (const [, command, shown] of block.matchAll(/^\$ (.*)\n((?:[^$].*\n)*)/gm)) {
      const { code, stdout } = await me.run(["sh", "-c", `exec 2>&1; ${command}`]);
      const lines = general(shown).split("...\n").map((part) => RegExp.escape(part));
      expect(general(stdout), command).toMatch(new RegExp(`^${lines.join("[^]*")}$`));
      expect(code, `${command}\n${stdout}`).toBe(shown.includes("retry what failed") ? 1 : 0);
    }
  }
}

/** `env` has the PATH on which drover is found. Without a rig, only the laptop's part is followed. */
export async function followTutorial(env, rig) {
  const laptop = user({}, { sites: null, env });
  await follow(LAPTOP, laptop);
  expect(laptop.lines("ranking.txt").at(-1)).toBe("8 data/oslo.csv");
  if (!rig) return;
  const cluster = user({}, { rig, sites: null, env });
  await laptop.run(["cp", "-a", ".", cluster.dir]);
  await follow(CLUSTER, cluster);
  expect(cluster.lines("ranking.txt")).toHaveLength(103);
  expect((await cluster.json(["status", "weather.dag"])).hosts.map(({ name }) => name).sort()).toEqual(["n1", "n2"]);
  expect(cluster.read("report.html")).toContain("mean_station100");
}
