// A run with nothing to do, of tasks that each read one file and write one, against ninja on the same files.
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { noOpDrover } from "./dispatch.ts";
import { compare, DROVER, outputOf } from "./measure.ts";
import { printRatios } from "./results.ts";
import { independent, writeDag, writeSections } from "./workloads.ts";

const FILES_PER_FOLDER = 1000;
/** Ninja's log, in its format 5, knows a command by its MurmurHash64A with this seed. */
const NINJA_SEED = 0xdecafbaddecafbadn;

const folderOf = (task: number): string => `d${Math.floor(task / FILES_PER_FOLDER)}`;
const inputOf = (task: number): string => `${folderOf(task)}/${task}.in`;
const outputFileOf = (task: number): string => `${folderOf(task)}/${task}.out`;
const commandOf = (task: number): string => `cp ${inputOf(task)} ${outputFileOf(task)}`;

function ninjaLogLine(task: number): string {
  const { mtimeNs } = statSync(outputFileOf(task), { bigint: true });
  return `0\t1\t${mtimeNs}\t${outputFileOf(task)}\t${Bun.hash.murmur64v2(commandOf(task), NINJA_SEED).toString(16)}\n`;
}

/** Leaves the files and the state of both tools as a whole run would, without starting a process for each task. */
export function writeFinishedPipeline(tasks: number): void {
  for (let task = 0; task < tasks; task++) {
    if (task % FILES_PER_FOLDER === 0) mkdirSync(folderOf(task));
    writeFileSync(inputOf(task), "");
    writeFileSync(outputFileOf(task), "");
  }
  writeDag(
    "files.dag",
    independent(tasks),
    (task) => `--reads ${inputOf(task)} --writes ${outputFileOf(task)} ${commandOf(task)}`,
  );
  outputOf([noOpDrover(), "files.dag", "-j", "16", "--host-cpus", "16"]);
  const header = "rule cp\n  command = cp $in $out\n";
  writeSections("build.ninja", tasks, header, (task) => `build ${outputFileOf(task)}: cp ${inputOf(task)}\n`);
  writeSections(".ninja_log", tasks, "# ninja log v5\n", ninjaLogLine);
  if (!outputOf(["ninja", "-n"]).includes("no work to do")) {
    throw new Error("this ninja does not take a log in format 5");
  }
}

export function files([tasks = "1000000"]: string[]): void {
  writeFinishedPipeline(Number(tasks));
  const contenders = { ninja: { argv: ["ninja"] }, drover: { argv: [DROVER, "files.dag"] } };
  printRatios(
    `Nothing to do for ${tasks} tasks that each read one file and write one`,
    compare(contenders, { rounds: 3, withMemory: true }),
    { drover: "1 and 1" },
  );
}
