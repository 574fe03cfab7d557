// A line of a list means what it means to /bin/sh, whether or not a shell is started for it.
import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import process from "node:process";
import { ShellLines } from "../../../src/runners/process/shell-line.ts";
import { DROVER, scratch } from "../../support/drover.ts";
import { bash } from "./support.ts";

const FILES = {
  "bin/words": '#!/bin/sh\nprintf "<%s>" "$0" "$@" "$A"; echo\n',
  "bin/time": "#!/bin/sh\necho program\n",
  "bin/pwd": "#!/bin/sh\necho program\n",
  "bin/A=1": "#!/bin/sh\necho program\n",
  "here": "#!/bin/sh\necho here\n",
  "bare": 'echo no first line "$1"\n',
  "locked": "echo\n",
  "windows": "#!/bin/sh\r\necho\r\n",
};
const LINES = [
  `words a 'b  c' "d e"f '' x=y`,
  "A=1 words",
  "words $PMC_CPUS b* ~ #c",
  "pwd",
  "printenv PWD",
  "echo -e x",
  "time words",
  "exit 3",
  "exec words",
  "command words",
  "./here",
  "here",
  "./bare x",
  "./locked",
  "./windows",
  "./bin",
  "nowhere at all",
  "ls nothing",
  "'' x",
];

test("output, messages and exit codes are those of /bin/sh", async () => {
  const folder = scratch({ ...FILES, "list.txt": LINES.join("\n") });
  chmodSync(folder.path("bare"), 0o755);
  const env = { PATH: `${folder.path("bin")}:${process.env.PATH}`, PWD: "/", PMC_CPUS: "1" };
  const expected = await Promise.all(LINES.map((line) => folder.run(["/bin/sh", "-c", line], { env })));
  const args = ["run", "list.txt", "-j1", "-e", "errors"];
  const { stdout } = await folder.drover(args, { env });
  expect(stdout).toBe(expected.map((one) => one.stdout).join(""));
  expect(folder.read("errors")).toBe(expected.map((one) => one.stderr).join(""));
  const [header, ...rows] = (await folder.drover(["report", "list.txt", "--format", "csv"])).stdout.trim().split("\n");
  const column = header.split(",").findIndex((name) => /^exit/.test(name));
  expect(rows.map((row) => Number(row.split(",")[column]))).toEqual(expected.map((one) => one.code));
});

test("a plain command is drover's own child", async () => {
  const folder = scratch({ "list.txt": "grep PPid /proc/self/status\n" });
  const run = folder.drover(["run", "list.txt"]);
  expect((await run).stdout).toBe(`PPid:\t${run.child.pid}\n`);
});

test("every keyword and built-in command of this machine's bash goes to the shell", async () => {
  const words = (await bash(scratch(), "compgen -b -k")).stdout.trim().split("\n");
  expect(words).toContain("ulimit");
  expect(words.filter((word) => new ShellLines({}).withoutShell(`${word} x`))).toEqual([]);
});

test("a function exported from bash reaches every bash below a line, which keeps its meaning", async () => {
  const lines = [
    "bash -c 'greet 1'",
    "bash -c 'greet 2' | cat",
    "cd . && ./script 3",
    String.raw`echo '{a,b}\t'{c,d} $0`,
  ];
  const folder = scratch({ "list.txt": lines.join("\n"), script: '#!/bin/bash\ngreet "$1"\n' });
  const greeted = await bash(folder, `greet() { echo "hello $1"; }; export -f greet; ${DROVER} run list.txt -j1`);
  const plain = await folder.run(["/bin/sh", "-c", lines[3]]);
  expect(greeted.stdout, greeted.stderr).toBe(`hello 1\nhello 2\nhello 3\n${plain.stdout}`);
});
