// A ts block whose first line names a file is that file, and a console block is commands with what they print.
import { readFileSync } from "node:fs";
import process from "node:process";
import { expect, test } from "bun:test";
import { ROOT, scratch } from "../../support/drover.ts";

const read = (path) => readFileSync(`${ROOT}/${path}`, "utf8");

test.each(["workflows", "library"])("the examples in %s.md print what it says, and their types fit", async (name) => {
  const page = read(`docs/${name}.md`);
  const files = Array.from(page.matchAll(/```ts\n\/\/ (\S+)\n([^]*?)```/g), (match) => match.slice(1));
  expect(files.length).toBe(page.split("```ts").length - 1);
  const folder = scratch(Object.fromEntries(files));
  const steps = [...page.matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)];
  expect(steps.length).toBeGreaterThanOrEqual(files.length);
  for (const [, command, printed] of steps) {
    const env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
    const { code, stdout, stderr } = await folder.run(["sh", "-c", command], { env });
    expect([code, stdout], `${command}\n${stderr}`).toEqual([0, printed]);
  }
  await folder.drover(["init"]);
  const { code, stdout } = await folder.run([`${ROOT}/node_modules/.bin/tsc`]);
  expect([code, stdout]).toEqual([0, ""]);
});

test("the reference names every export, and every member of the graph's types", () => {
  const page = read("docs/library.md");
  const sources = read("src/api/index.ts") + read("src/sites/jobs/lazy-api.ts");
  const exported = [...sources.matchAll(/^export (?:const (\w+)|(?:type )?\{([^}]*)\})/gm)]
    .flatMap(([, one, several]) => (one ?? several).replace(/\w+ as /g, "").match(/\w+/g)).filter((name) =>
      name !== "type"
    );
  const members = Array.from(
    read("src/inputs/flow/types.ts").matchAll(/^ {2}(?:readonly )?(\w+)[?:(<]/gm),
    (match) => match[1],
  );
  expect(Math.min(exported.length, members.length)).toBeGreaterThan(30);
  expect([...exported, ...members].filter((name) => !new RegExp(`\`${name}\\b`).test(page))).toEqual([]);
});
