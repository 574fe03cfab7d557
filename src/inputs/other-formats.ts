// Recognises files that are not lists of commands. Any text could be run as a list, and running a Makefile that way
// would run every recipe at once, `clean` included. A pattern here must not match a line of a working list.
import { Buffer } from "node:buffer";
import { basename } from "node:path";
import type { OpenFile } from "../base/read-file.ts";
import { shellQuote } from "../base/shell.ts";
import { jobArrayIn, sweepForArray } from "./job-arrays.ts";
import { startsWithCommand } from "./shell-line.ts";

/** Only the start of a file is examined. Long lines are cut, which keeps every pattern quick. */
const HEAD_BYTES = 64 * 1024;
const LONG_LINE_END = /^(.{1000}).+/gm;

/** Finds the offset in the text of a line that gives the format away, or -1. */
type Sign = (text: string) => number;

interface Format {
  /** Completes "this", as in "seems to be a Makefile". */
  readonly verdict: string;
  /** A file with such a name needs no sign, unless every line of it starts with a command. */
  readonly names?: RegExp;
  readonly signs: readonly Sign[];
  /** `file` is quoted for a shell. */
  advice(file: string, text: string): string;
}

function anywhere(pattern: RegExp): Sign {
  return (text) => text.search(pattern);
}

/** Skips blank lines and comments. */
function atStart(pattern: RegExp): Sign {
  return (text) => {
    const start = text.search(/^[ \t]*[^\s#]/m);
    return start >= 0 && pattern.test(text.slice(start).trimStart()) ? start : -1;
  };
}

function both(first: RegExp, second: RegExp): Sign {
  return (text) => second.test(text) ? text.search(first) : -1;
}

/** `a b: c` above a line that starts with a tab. `scp a host:` can look the same, but starts with a command. */
function makeRule(text: string): number {
  const rules = text.matchAll(/^[^\s#:='"]+(?::[^\n/]*|(?: +[^\s:='"-][^\s:='"]*)* *::?(?: .*)?)\n(?:#.*\n)*\t/gm);
  return rules.find(([rule]) => /^\S+:/.test(rule) || !startsWithCommand(rule))?.index ?? -1;
}

/** Names with one kind of separator between them, above a row with as many cells. */
function tableHeader(text: string): number {
  const found = /^([^\s#].*|\t.*)\n+(.+)/m.exec(text);
  if (!found) return -1;
  const [header, row] = [found[1]!, found[2]!].map((line) => line.replace(/"[^"]*"/g, "x")) as [string, string];
  const isTable = [",", ";", "\t"].some((separator) => {
    const [names, cells] = [header.split(separator), row.split(separator)];
    return names.length > 1 && names.length === cells.length && names[0] !== cells[0] &&
      names.every((name) => /^ ?[\p{L}\w][\p{L}\w ()[\]%.-]*$|^$/u.test(name)) && !names[0]!.includes(" ");
  });
  return isTable && !startsWithCommand(row) ? found.index : -1;
}

function submitProgram(text: string): string {
  return /^#SBATCH/m.test(text) ? "sbatch" : /^#BSUB/m.test(text) ? "bsub <" : "qsub";
}

function asProgram(file: string): string {
  return file.includes("/") ? file : `./${file}`;
}

function programAdvice(file: string): string {
  return `to run it for many values: drover sweep --range i=1..10 -- ${asProgram(file)} {i}; ` +
    `as one job: drover submit -- ${asProgram(file)}`;
}

const SAVE_AS_FILE = "drover runs it from a file, and not from a pipe";
const NO_COMMANDS = "drover runs a DAG, a list of commands, JDL or a TypeScript workflow";

/** The first that matches wins, so the particular ones stand before the general. */
const FORMATS: readonly Format[] = [
  {
    verdict: "is a program, and a binary file",
    signs: [anywhere(/^\x7fELF|^\0asm/)],
    advice: programAdvice,
  },
  {
    verdict: "is a compressed, binary file",
    // deno-lint-ignore no-control-regex
    signs: [anywhere(/^\x1f\ufffd\x08/)],
    advice: (file) => `if it holds commands: zcat ${file} | drover run -`,
  },
  {
    verdict: "seems to be a batch script for a job array",
    signs: [(text) => jobArrayIn(text)?.offset ?? -1],
    advice: (file, text) => `to run it for each index: ${sweepForArray(jobArrayIn(text)!, file, text)}`,
  },
  {
    verdict: "seems to be a batch script",
    signs: [anywhere(/^#(SBATCH|PBS|BSUB|\$)[ \t]+-/m)],
    advice: (file, text) => `to submit it: ${submitProgram(text)} ${file}`,
  },
  {
    verdict: "seems to be a disBatch task file, whose directives drover would ignore",
    signs: [anywhere(/^#DISBATCH[ \t]+(BARRIER|PREFIX|SUFFIX|REPEAT|PERENGINE)\b/im)],
    advice: () => "write each command out in full, and use a DAG for barriers",
  },
  {
    verdict: "seems to be a WDL workflow",
    names: /\.wdl$/i,
    signs: [atStart(/^version (\d\.\d|draft-\d|development)\n/), both(/^task \w+ *\{/m, /^\s*command *(<<<|\{)/m)],
    advice: (file) => `to run it: miniwdl run ${file}`,
  },
  {
    verdict: "seems to be a Nextflow pipeline",
    names: /\.nf$/i,
    signs: [anywhere(/^(#!.*\bnextflow\b|nextflow\.enable\.|(process \w+|workflow( \w+)?) *\{ *$)/m)],
    advice: (file) => `to run it: nextflow run ${file}`,
  },
  {
    verdict: "seems to be a CWL workflow",
    names: /\.cwl$/i,
    signs: [anywhere(/^(cwlVersion:|\s*"cwlVersion" *:)/m)],
    advice: (file) => `to run it: cwltool ${file}`,
  },
  {
    verdict: "seems to be a Snakefile",
    names: /^snakefile$|\.(smk|snakefile)$/i,
    signs: [anywhere(/^((rule|checkpoint)( +\w+)? *: *(#.*)?$|configfile *:)/m)],
    advice: (file) => `to run it: snakemake -s ${file} --cores all`,
  },
  {
    verdict: "seems to be a ninja build file",
    names: /\.ninja$/i,
    signs: [
      both(/^rule [\w.-]+ *$/m, /^ +command *=/m),
      both(/^build [^\n:]+: \w/m, /^(include|subninja) \S+\.ninja$/m),
    ],
    advice: (file) => `to run it: ninja -f ${file}`,
  },
  {
    verdict: "seems to be an HTCondor DAGMan file",
    signs: [
      anywhere(/^[ \t]*(JOB|PARENT|SUBDAG|SPLICE|SUBMIT-DESCRIPTION)[ \t]/m),
      both(/^job /im, /^parent .* child /im),
    ],
    advice: () => SAVE_AS_FILE,
  },
  {
    verdict: "seems to be an HTCondor submit file",
    signs: [both(/^[ \t]*(executable|universe)[ \t]*=/im, /^[ \t]*queue\b/im)],
    advice: () => SAVE_AS_FILE,
  },
  {
    verdict: "seems to be JDL",
    signs: [(text) => text.search(JDL_SIGN)],
    advice: (file) => `to run it: drover run --format jdl ${file}`,
  },
  {
    verdict: "seems to be a container recipe",
    names: /^(docker|container)file$/i,
    signs: [both(/^FROM \S/m, /^(RUN|COPY|CMD|ENTRYPOINT) /m), atStart(/^Bootstrap: /i)],
    advice: () => "build it with podman or apptainer",
  },
  {
    verdict: "seems to be a Makefile",
    names: /^(gnu)?makefile(\.(am|in|inc))?$|\.(mk|mak|make|makeflow)$/i,
    signs: [makeRule, anywhere(/^(\.(PHONY|SUFFIXES) *:|#!.*\bmake -f|\w+ *[:?]= |\S*%\S* *:( |$))/m)],
    advice: (file) => `to run it: make -j -f ${file}`,
  },
  {
    verdict: "is a script",
    signs: [anywhere(/^#!/)],
    advice: programAdvice,
  },
  {
    verdict: "seems to be a TypeScript or JavaScript module",
    signs: [anywhere(/^(import .* from ["']|export default |(const|let) \w+ = )/m)],
    advice: () => "if it is a workflow, give it a name that ends in .ts",
  },
  {
    verdict: "seems to be a Python script",
    names: /\.py$/i,
    signs: [
      anywhere(/^(from [\w.]+ import |(def|class) \w+.*:$|if __name__ ?==|import [\w.]+ as \w+$)/m),
      // ImageMagick has a program called import, which takes a file's name.
      anywhere(/^import \w+(, *\w+)*$/m),
    ],
    advice: (file) => `to run it for many values: drover sweep --range i=1..10 -- python3 ${file} {i}`,
  },
  {
    verdict: "seems to be JSON",
    names: /\.(jsonl?|ndjson|ipynb)$/i,
    signs: [atStart(/^(\[\s*)*\{\s*"[^"\n]*"\s*:|^\[+(\s*\n\s*)?("[^"\n]*"|-?[\d.]+)\s*[,\]]|^\[ "[^"\n]*",/)],
    advice: (file) => `if it is an array of commands: jq -r '.[]' ${file} | drover run -`,
  },
  {
    verdict: "seems to be XML or HTML",
    names: /\.(xml|dax|html?)$/i,
    signs: [atStart(/^<(\?xml|!DOCTYPE|!--|[\w:]+( [\w:]+="[^"\n]*")*\/?>\s*<)/i)],
    advice: () => NO_COMMANDS,
  },
  {
    verdict: "seems to be a document with examples in it",
    names: /\.(md|rst|tex|pdf)$/i,
    signs: [anywhere(/^```/m), anywhere(/^%PDF-/)],
    advice: () => "copy the commands that you want into a file of their own",
  },
  {
    verdict: "seems to be YAML, or rules for another tool",
    names: /\.ya?ml$|^\.?justfile$/i,
    signs: [atStart(/^(---\s|%YAML|- \S|(?!TASK|EDGE)[\w.-]+:\s)/), anywhere(/^[\w.-]+:( .*)?\n[ \t]+\S/m)],
    advice: () => NO_COMMANDS,
  },
  {
    verdict: "seems to be a table",
    names: /\.(csv|tsv)$/i,
    signs: [tableHeader, atStart(/^"?sep=."?\n/i)],
    advice: (file) => `to run a command for each row: drover sweep --table ${file} -- PROGRAM {column}`,
  },
  {
    verdict: "seems to be source code",
    names: /\.(r|pl|rb|jl|m|lua|tcl|c|cc|cpp|cu|f|f90|go|rs|java|cmake)$|^CMakeLists\.txt$/i,
    // A call such as `library(x)` is a syntax error in a shell.
    signs: [anywhere(/^([a-z_][\w.]*\([^)\s]|use strict;|#include [<"].*\.h[>"]$|[\w.]+ <- )/im)],
    advice: (file) => `to run it for many values: drover sweep --range i=1..10 -- INTERPRETER ${file} {i}`,
  },
  {
    verdict: "seems to hold settings",
    names: /\.(toml|ini)$/i,
    signs: [atStart(/^(\[\[?\w[\w. -]*\]\]?\n|(?!echo |printf )[a-z_][\w.]* += )/i)],
    advice: () => NO_COMMANDS,
  },
];

/** `Executable = "...";`, which every JDL job has. */
export const JDL_SIGN = /(^|[[;])[ \t]*Executable\s*=\s*"[^"\n]*"\s*[;\]]/im;

/** A TASK or EDGE line. WDL has `task name {`, and a script may set a variable called task. */
export const DAG_RECORD = /^[ \t]*(TASK|EDGE)[ \t]+(?!=|\w+ *\{$)/im;

/** The start of a file as text, with one kind of line end. */
export function readHead({ read }: OpenFile): string {
  const bytes = Buffer.allocUnsafe(HEAD_BYTES);
  let filled = 0;
  for (let count = 1; count > 0 && filled < HEAD_BYTES; filled += count) count = read(bytes.subarray(filled));
  return new TextDecoder().decode(bytes.subarray(0, filled)).replaceAll("\r\n", "\n").replace(LONG_LINE_END, "$1");
}

function offsetOfSign({ signs, names }: Format, path: string, text: string): number {
  const offset = signs.values().map((sign) => sign(text)).find((each) => each >= 0);
  if (offset !== undefined || !names?.test(basename(path))) return offset ?? -1;
  return text.matchAll(/^[ \t]*[^\s#].*/gm).find(([line]) => !startsWithCommand(line))?.index ?? -1;
}

/** What the file is and what to do with it, unless it may be a list or a DAG. `head` comes from `readHead`. */
export function recogniseOtherFormat(path: string, head: string): { line: number; text: string } | undefined {
  if (DAG_RECORD.test(head)) return undefined;
  for (const format of FORMATS) {
    const offset = offsetOfSign(format, path, head);
    if (offset < 0) continue;
    const advice = format.advice(shellQuote(path), head).trimEnd();
    return { line: head.slice(0, offset).split("\n").length, text: `this ${format.verdict}; ${advice}` };
  }
  return undefined;
}
