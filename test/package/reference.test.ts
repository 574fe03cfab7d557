// The manual names every option of every command, and every key of every JSON output.
import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { flatten, outlineOf } from "../../src/cli/manual/outline.ts";
import { createProgram } from "../../src/cli/program.ts";
import { user } from "../sites/jobs/support.ts";
import { DROVER, ROOT, scratch } from "../support/drover.ts";

const page = (name) => readFileSync(`${ROOT}/docs/${name}`, "utf8");
const COMMANDS = flatten(outlineOf(createProgram()));

test("every option of every command is in the manual", () => {
  const manual = readdirSync(`${ROOT}/docs`).filter((name) => name.endsWith(".md")).map(page).join("");
  const missing = COMMANDS.flatMap(({ path, options }) =>
    options.map(({ flags }) => /--[\w-]+/.exec(flags)[0])
      .filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(manual)).map((flag) => `${path.join(" ")} ${flag}`)
  );
  expect(missing).toEqual([]);
});

test("the help of run leads with the common options", async () => {
  const { stdout } = await scratch().drover(["run", "--help"]);
  expect(stdout.match(/^ {2}-.*/m)[0]).toContain("-j, --slots");
  expect(/^Common options:\n[^]*?\n\n/m.exec(stdout)[0]).toContain("--dry-run");
});

test("every command with --json is in docs/json.md", () => {
  const names = COMMANDS.filter(({ options }) => options.some(({ flags }) => flags === "--json"))
    .map(({ path }) => path.join(" "));
  expect(names.length).toBeGreaterThan(10);
  expect(names.filter((name) => !new RegExp(`\`${name}[\` ]`).test(page("json.md")))).toEqual([]);
});

/** The keys inside these are the user's own, or a site's. */
const OPEN_ENDED = ["values", "attributes"];

function keysOf(value) {
  if (Array.isArray(value)) return value.flatMap(keysOf);
  if (value === null || typeof value !== "object") return [];
  return Object.entries(value).flatMap(([key, inner]) => [key, ...OPEN_ENDED.includes(key) ? [] : keysOf(inner)]);
}

function expectDocumented(value, ...titles) {
  const sections = ["json.md", "plan.md", "watching.md"].flatMap((name) => page(name).split(/^#+ /m));
  const text = sections.filter((each) => titles.includes(each.split("\n")[0])).join(""), keys = keysOf(value);
  expect(keys.length, titles[0]).toBeGreaterThan(0);
  expect(keys.filter((key) => !text.includes(`\`${key}\``)), titles[0]).toEqual([]);
}

test("the JSON of a run, alive and ended, has no key that the manual lacks", async () => {
  const me = user({ "w.dag": "TASK good echo hi\nTASK bad false\nTASK long sleep 600\nEDGE good long\n" });
  me.write("more.dag", "TASK more true\n");
  const run = me.drover(["w.dag", "-j", "2", "--host-cpus", "2", "--keep-open", "--summary", "summary.json"]);
  expectDocumented(await me.json(["wait", "w.dag", "--task", "good", "--task", "bad"]), "Other commands");
  expectDocumented(await me.json(["status", "w.dag"]), "A run", "An attempt");
  expectDocumented(await me.json(["add", "w.dag", "more.dag"]), "Other commands");
  expectDocumented(await me.json(["cancel", "w.dag", "--task", "long"]), "Other commands");
  await me.drover(["close", "w.dag"]);
  await run;
  expectDocumented(JSON.parse(me.read("summary.json")), "The summary of a run");
  expectDocumented(await me.json(["status", "w.dag", "--task", "bad"]), "A task", "An attempt");
  expectDocumented(await me.json(["logs", "w.dag", "--failed"]), "A log", "An attempt");
  expectDocumented(await me.json(["report", "w.dag"]), "A report", "A run", "Causes of idle time");
  expectDocumented(await me.json(["plan", "w.dag", "--nodes", "1"]), "Reading the result");
});

test("the JSON of jobs and sites has no key that the manual lacks", async () => {
  const me = user({
    "a.jdl": 'JobType = "Parametric"; Parameters = {1}; Executable = "/bin/true"; JobName = "a";',
    "none.jdl": 'Executable = "/bin/true"; Requirements = other.TotalHosts > 9;',
  });
  const id = await me.submit("a.jdl");
  expectDocumented(await me.wait(id), "A job");
  expectDocumented(await me.status(id), "A job", "A run", "An attempt");
  const others = [["output", id], ["list-match", "a.jdl"], ["list-match", "none.jdl"], ["check", "a.jdl"]];
  for (const args of [...others, ["sites"], ["eval", "1"], ["doctor"]]) {
    expectDocumented(await me.json(args), "Other commands");
  }
});

test("the example in docs/json.md prints what it shows", async () => {
  const folder = scratch(), env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
  for (const [, command, stdout] of page("json.md").matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)) {
    expect(await folder.run(["sh", "-c", command], { env }), command).toMatchObject({ code: 0, stdout });
  }
  expectDocumented(JSON.parse((await folder.run([DROVER, "logs", "squares", "--all", "--json"])).stdout), "A result");
});
