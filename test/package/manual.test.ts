import { expect, test } from "bun:test";
import { createProgram } from "../../src/cli/program.ts";
import { flatten, outlineOf } from "../../src/cli/manual/outline.ts";
import { DROVER, scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const COMMANDS = flatten(outlineOf(createProgram()));

needs("man")("the man page renders without a warning and has every command and flag", async () => {
  const folder = scratch();
  folder.write("drover.1", (await folder.drover(["man"])).stdout);
  const { stdout, stderr } = await folder.run(["man", "--warnings", "--nh", "--nj", "-l", "drover.1"], {
    env: { MANWIDTH: "160", LC_ALL: "C" },
  });
  expect(stderr).toBe("");
  for (const { path, options } of COMMANDS) {
    expect(stdout).toContain(["drover", ...path].join(" "));
    for (const { flags } of options) expect(stdout).toContain(flags);
  }
});

test.each([
  ["drover sw", ["sweep"]],
  ["drover run --task-c", ["--task-cpus"]],
  ["drover work.dag --tri", ["--tries"]],
  ["drover status work.dag --wa", ["--watch"]],
  ["drover checkpoint sa", ["save"]],
  ["drover run sw", []],
])("bash completes '%s'", async (line, expected) => {
  const script = `source <(${DROVER} completion bash)
    COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
    _drover drover "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"; echo "\${COMPREPLY[@]}"`;
  expect((await scratch().run(["bash", "-c", script])).stdout.trim()).toBe(expected.join(" "));
});

needs("zsh")("zsh completes commands, flags and files in a terminal", async () => {
  const folder = scratch({
    "pipeline.dag": "",
    "bin/drover": '#!/bin/sh\necho "$*" > typed.new; mv typed.new typed\n',
  });
  folder.write("functions/_drover", (await folder.drover(["completion", "zsh"])).stdout);
  folder.write(
    ".zshrc",
    "path=($PWD/bin $path); fpath=($PWD/functions $fpath); autoload compinit; compinit -uD; PS1=ready",
  );
  const script = `zmodload zsh/zpty; zpty shell ZDOTDIR=$PWD zsh -di; zpty -r shell seen '*ready*'
    zpty -w shell $'drover statu\\tpipe\\t--wat\\t'
    until [[ -e typed ]]; do zpty -rt shell seen || sleep 0.05; done`;
  await folder.run(["zsh", "-fc", script], { seconds: 40 });
  expect(folder.read("typed")).toBe("status pipeline.dag --watch\n");
});

test("a mistyped command or flag gets a suggestion", async () => {
  const folder = scratch({ "a.dag": "TASK a true\n" });
  for (const [args, suggestion] of [[["stauts"], "status"], [["a.dag", "--treis", "2"], "--tries"]]) {
    const { code, stderr } = await folder.drover(args);
    expect(stderr).toContain(`Did you mean ${suggestion}?`);
    expect(code).toBe(2);
  }
});

test("the help of every command shows an example", () => {
  const lacking = COMMANDS.filter(({ path, examples }) => path.length < 2 && !/^Examples?:/m.test(examples));
  expect(lacking.map(({ path }) => path.join(" "))).toEqual([]);
});
