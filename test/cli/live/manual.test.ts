import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { ROOT, scratch } from "../../support/drover.ts";

test("the example in docs/live.md prints what it shows", async () => {
  const page = readFileSync(`${ROOT}/docs/live.md`, "utf8");
  const files = Array.from(page.matchAll(/`(\S+)`:\n\n```dag\n([^`]*)```/g), ([, name, text]) => [name, text]);
  const steps = [...page.matchAll(/^\$ (.*)\n((?:[^$`].*\n)*)/gm)];
  // A reader types slowly enough for the task to have written its line.
  const patient = (command) =>
    command.startsWith("drover logs") ? `until ${command} | grep -q .; do :; done; ${command}` : command;
  const script = [...steps.map(([, command]) => patient(command)), "wait $!"].join("\n");
  const env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
  expect(await scratch(Object.fromEntries(files)).run(["sh", "-c", script], { env }))
    .toMatchObject({ code: 1, stdout: steps.map(([, , stdout]) => stdout).join("") });
});
