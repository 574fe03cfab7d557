// Finds and signals the processes of a run by its scratch folder, which no other process works in.
import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import process from "node:process";
import { DROVER, until } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

/** Ways to run two tasks at a time. */
export const MODES = [
  { name: "local", test: needs(), command: [DROVER, "-j2", "--host-cpus=2"] },
  ...LAUNCHERS.map(({ name, program, launch }) => (
    { name, test: needs(program), command: [...launch(3), DROVER, "--host-cpus=2"], isMpi: true }
  )),
];

export const dag = (count, line) => Array.from({ length: count }, (_, at) => `${line(at)}\n`).join("");

export const doneIds = (folder, name = "w.dag.rescue") => folder.lines(name).map((line) => line.slice(5)).sort();

/** Launchers, ranks and tasks alike. `rank` is set for drover itself. */
export function processesIn(folder) {
  return readdirSync("/proc").map(Number).filter(Boolean).flatMap((pid) => {
    try {
      if (readlinkSync(`/proc/${pid}/cwd`) !== realpathSync(folder.dir)) return [];
      const program = readlinkSync(`/proc/${pid}/exe`);
      const variables = readFileSync(`/proc/${pid}/environ`, "latin1");
      const rank = Number(/(?:^|\0)(?:PMI|PMIX)_RANK=(\d+)/.exec(variables)?.[1] ?? 0);
      return [{ pid, program, rank: program === realpathSync(DROVER) ? rank : undefined }];
    } catch {
      return [];
    }
  });
}

/** Signals the given rank, or all of them. */
export function signalRanks(folder, signal, only) {
  for (const { pid, rank } of processesIn(folder)) {
    try {
      if (rank !== undefined && (only === undefined || rank === only)) process.kill(pid, signal);
    } catch {
      // It has ended by itself.
    }
  }
}

export const untilDeserted = (folder) => until(() => processesIn(folder).length === 0);

/** `first` finishes; then `a` and `b` print a line and hang with a child, until the file `go` exists. */
export const HANGING = {
  "hang": '#!/bin/sh\necho "partial $PMC_TASK"\n[ -e go ] && exit\nsleep 300 &\necho $PMC_TASK >>hanging\nwait $!\n',
  "w.dag": `TASK first sh -c "echo first; echo first >>ran"
TASK a ./hang
TASK b ./hang
TASK last sh -c "echo last >>ran"
EDGE first a
EDGE first b
EDGE a last
EDGE b last
`,
};

export const untilHanging = (folder, count = 2) =>
  until(() => folder.lines("hanging").length >= count && doneIds(folder).includes("first"));
