// The README's examples, and the links between all the pages.
import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { user } from "../sites/jobs/support.ts";
import { ROOT } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { sharedRig, SLURM } from "../support/rig.ts";

const read = (page) => readFileSync(join(ROOT, page), "utf8");
const README = read("README.md");
const FILES = Object.fromEntries(
  Array.from(README.matchAll(/This is `(\S+)`:\n\n```\w+\n([^`]*)```/g), (match) => match.slice(1)),
);
const env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
const rig = sharedRig({ slurm: true, cpus: 2 });

test("the README's commands print what it shows", async () => {
  const me = user(FILES, { env });
  symlinkSync(`${ROOT}/examples`, me.path("examples"));
  const steps = [...README.matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)];
  expect(steps.length).toBeGreaterThan(5);
  for (const [, command, stdout] of steps) {
    expect(await me.run(["sh", "-c", command]), command).toMatchObject({ code: 0, stdout });
  }
});

needs(...SLURM)("the README's lines for a cluster work with no set-up", async () => {
  const me = user(FILES, { rig: await rig(), sites: null, env });
  const lines = /```sh\n(drover plan[^`]*)```/.exec(README)[1].replace("--nodes 4", "--nodes 2");
  const { code, stdout, stderr } = await me.run(["sh", "-ec", lines]);
  expect(code, stderr).toBe(0);
  expect((await me.wait(/job-\w+/.exec(stdout)[0])).state).toBe("Done (Success)");
  expect(me.lines("work.dag.out")).toEqual(["prepared", "solved"]);
});

const DOCS = readdirSync(`${ROOT}/docs`).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`);

test.each(["README.md", "CONTRIBUTING.md", ...DOCS])("every link in %s leads somewhere", (page) => {
  const anchorsOf = (path) =>
    read(path).match(/(?<=^#+ ).*/gm).map((title) => title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));
  const prose = read(page).replace(/```[^]*?```|`[^`\n]*`/g, "");
  const broken = Array.from(prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)).filter(([, target, anchor]) => {
    const path = target ? join(dirname(page), target) : page;
    return !existsSync(join(ROOT, path)) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README lists every page of the manual", () => {
  expect(DOCS.filter((page) => !README.includes(`(${page})`))).toEqual([]);
});
