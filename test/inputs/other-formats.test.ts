import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { recogniseOtherFormat } from "../../src/inputs/other-formats.ts";
import { whyIncomplete } from "../../src/inputs/shell-line.ts";
import { DROVER, scratch } from "../support/drover.ts";

const MAKEFILE = "all: out\n\ttouch out\n\nclean:\n\trm -f data\n";

test.each([
  [MAKEFILE, 1, "a Makefile; to run it: make -j -f f"],
  ["# build\na.o b.o : defs.h\n\tcc -c a.c\n", 2, "a Makefile"],
  ["CC = gcc\n\nout/x:y\n\t$(CC) y\n", 3, "a Makefile"],
  [".PHONY: all\nall: ; rm data\n", 1, "a Makefile"],
  ['import os\nrule all:\n    input: "a"\n', 2, "a Snakefile; to run it: snakemake -s f"],
  ["executable = sim\narguments = -n $(Process)\nqueue 4\n", 1, "drover runs it from a file"],
  ["Universe=vanilla\nExecutable=sim\nQueue\n", 1, "an HTCondor submit file"],
  ["JOB a a.sub\n", 1, "DAGMan"],
  ["#!/bin/bash -l\n#SBATCH --array=1-4%2\n", 2, "--range i=1..4 --env SLURM_ARRAY_TASK_ID={i} -- /bin/bash -l f"],
  ["#SBATCH -t 5 -a 1,5,9\nrun\n", 1, "--values i=1,5,9 --env SLURM_ARRAY_TASK_ID={i} -- bash f"],
  ["#PBS -J 0-10:2\n", 1, "--range i=0..10..2 --env PBS_ARRAY_INDEX={i}"],
  ["#PBS -t 1-3\n", 1, "PBS_ARRAYID"],
  ["#$ -t 1-3\n", 1, "SGE_TASK_ID"],
  ['#BSUB -J "sim[1-3]%2"\n', 1, "--range i=1..3 --env LSB_JOBINDEX={i}"],
  ["#!/bin/sh\necho $SLURM_ARRAY_TASK_ID\n", 2, "a job array"],
  ["#!/bin/sh\n#SBATCH --nodes=2\nsrun x\n", 2, "a batch script; to submit it: sbatch f"],
  ["a\n#DISBATCH BARRIER\nb\n", 2, "disBatch"],
  ["process align {\n  script:\n  rm x\n}\n", 1, "Nextflow"],
  ["#!/usr/bin/env cwl-runner\ncwlVersion: v1.2\n", 2, "CWL"],
  ["version 1.0\ntask align {\n  command <<<\n rm x\n >>>\n}\n", 1, "WDL"],
  ["rule cc\n  command = cc $in\nbuild a.o: cc a.c\n", 1, "ninja"],
  ['[ Executable = "/bin/true"; ]\n', 1, "drover run --format jdl f"],
  ["FROM debian\nRUN rm x\n", 1, "container"],
  ["name: ci\njobs:\n  - run: rm x\n", 1, "YAML"],
  ["set shell\nclean:\n    rm x\n", 2, "rules for another tool"],
  ['{\n  "a": 1\n}\n', 1, "JSON"],
  ['[\n  "echo a",\n  "echo b"\n]\n', 1, "JSON"],
  ['<?xml version="1.0"?>\n<adag/>\n', 1, "XML"],
  ["sample,k\na,21\n", 1, "drover sweep --table f"],
  ["id;mass (kg)\nx1;2,5\n", 1, "a table"],
  ["sample\tk\na\t21\n", 1, "a table"],
  ["import os\nos.remove('x')\n", 1, "Python"],
  ["library(stats)\nrm(x)\n", 1, "source code"],
  ['import { workflow } from "drover";\n', 1, "ends in .ts"],
  ["Run this:\n```\nrm x\n```\n", 2, "a document"],
  ["[run]\nsteps = 3\n", 1, "settings"],
])("%j is recognised", (text, line, words) => {
  expect(recogniseOtherFormat("f", text)).toEqual({ line, text: expect.stringContaining(words) });
});

const COMMANDS = String.raw`scp a host:
rsync -a src/ host:dst
echo Step 1: done
make -C a all
[ "$a" = b ] && echo same
[[ -e x ]] || touch x
{ echo a; echo b; } >log
(cd a && make)
<in sort >out
import -window root shot.png
python3 -c 'import os; print(os.getcwd())'
awk -F, '{print $1}' a.csv
date;ls
A=1 B=2 ./sim
executable=a ./run
echo "$(echo "it's")" # it's fine
echo $((1<<n)) '<<EOF' "<<EOF"
cat <<<word
for i in 1 2; do echo $i; done
if true; then echo a; fi
case $x in a) echo a;; (b) echo b;; esac
x=$(case $y in a) echo a;; esac)
f() { echo a; }; f
find . -exec rm {} \; -o \( -name 'a\' \)
echo it\'s a\| "(" '"'
sleep 1 &
echo $'it\'s' $# a#b
./sim --queue a,b
not-installed-here --seed 1
./sim $SLURM_ARRAY_TASK_ID`.split("\n");

test("no line of a real list raises an alarm, alone, first, or above an indented line", () => {
  for (const line of COMMANDS) {
    expect([line, whyIncomplete(line)]).toEqual([line, undefined]);
    for (
      const text of [line, `${line}\n${line} 2\n`, `# note: a\n${line}\n\techo a\n`, `${line}\n${COMMANDS.join("\n")}`]
    ) {
      expect([text, recogniseOtherFormat("list", text)]).toEqual([text, undefined]);
    }
  }
  for (const text of ["gzip\ta\nbzip2\tb\n", "absent\ta\nabsent\tb\n", "./a,b\n./c,d\n", "date;ls\npwd;id\n"]) {
    expect([text, recogniseOtherFormat("list", text)]).toEqual([text, undefined]);
  }
});

test("a name counts only against a file that has a line which is no command", () => {
  expect(recogniseOtherFormat("jobs.csv", "echo a\n./sim 1\n")).toBeUndefined();
  expect(recogniseOtherFormat("jobs.csv", "sample\nice\n").text).toContain("a table");
});

test.each([
  "cat <<EOF >x",
  "python3 - <<-'END'",
  'echo "first',
  "sh -c 'rm a",
  "x=$(",
  "(",
  "make &&",
  "sort a |",
  "for i in 1 2; do",
  "while read x",
  "then rm x",
  "clean() {",
])("%s is part of a longer command", (line) => expect(whyIncomplete(line)).toBeString());

test("every command refuses a Makefile, and --format list overrides that", async () => {
  const folder = scratch({ Makefile: MAKEFILE.replaceAll("\n", "\r\n"), data: "" });
  const commands = [["check"], ["plan"], ["graph"], ["submit", "--dry-run"]];
  for (const command of [["run"], ...commands]) {
    const { code, stderr } = await folder.drover([...command, "Makefile"]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^Makefile:1: .*make -j -f Makefile\n.*--format list/)]);
  }
  expect((await folder.drover(["run", "-"], { input: MAKEFILE })).code).toBe(2);
  expect(folder.has("data")).toBe(true);
  const forced = await Promise.all(commands.map((each) => folder.drover([...each, "Makefile", "--format", "list"])));
  expect(forced.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(forced[3].stdout).toContain("--format list");
  await folder.drover(["run", "Makefile", "--format", "list"]);
  expect([folder.has("out"), folder.has("data")]).toEqual([true, false]);
  expect((await folder.drover(["status", "Makefile"])).stdout).toContain("$ clean:");
});

test.each([["1-4", "1 2 3 4"], ["1-5:2,8", "1 3 5 8"]])(
  "the advice for the array %s runs it",
  async (array, indexes) => {
    const folder = scratch({ "job.sh": `#SBATCH --array=${array}\necho $SLURM_ARRAY_TASK_ID >>log\n` });
    const advice = /drover (sweep .*)/.exec((await folder.drover(["run", "job.sh"])).stderr)[1];
    await folder.run(["bash", "-c", `${DROVER} ${advice}`]);
    expect(folder.lines("log").sort().join(" ")).toBe(indexes);
  },
);

test("programs and archives are named for what they are", async () => {
  const folder = scratch({ sim: readFileSync("/bin/true"), "list.gz": gzipSync("true\n") });
  expect((await folder.drover(["run", "sim"])).stderr).toContain("drover sweep --range i=1..10 -- ./sim {i}");
  expect((await folder.drover(["run", "list.gz"])).stderr).toContain("zcat list.gz | drover run -");
});

test("--format names a file's kind whatever the file is called", async () => {
  const folder = scratch({ "a.dag": "echo list\n", "job.txt": 'Executable = "/bin/true";\n' });
  expect((await folder.drover(["run", "a.dag", "--format", "list"])).stdout).toBe("list\n");
  expect((await folder.drover(["run", "job.txt", "--format", "jdl"])).code).toBe(0);
});
