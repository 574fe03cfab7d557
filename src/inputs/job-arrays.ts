// Reads the job array directive of a batch script, and writes the `drover sweep` line that does the same.

/** The first group is the list of indexes, such as `1-10:2,15`. */
const DIRECTIVES: readonly [directive: RegExp, variable: string][] = [
  [/^#SBATCH.*[ \t](?:--array[= \t]+|-a[ \t]*)["']?(\d[\d,:-]*)/m, "SLURM_ARRAY_TASK_ID"],
  [/^#PBS.*[ \t]-J[ \t]*["']?(\d[\d,:-]*)/m, "PBS_ARRAY_INDEX"],
  [/^#PBS.*[ \t]-t[ \t]*["']?(\d[\d,:-]*)/m, "PBS_ARRAYID"],
  [/^#\$.*[ \t]-t[ \t]*(\d[\d,:-]*)/m, "SGE_TASK_ID"],
  [/^#BSUB.*[ \t]-J[ \t]*[^[\n]*\[(\d[\d,:-]*)\]/m, "LSB_JOBINDEX"],
];

export interface JobArray {
  /** Of the directive in the script. */
  readonly offset: number;
  readonly indexes: string;
  /** Where the script finds its index. */
  readonly variable: string;
}

export function jobArrayIn(script: string): JobArray | undefined {
  for (const [directive, variable] of DIRECTIVES) {
    const match = directive.exec(script);
    if (match) return { offset: match.index, indexes: match[1]!, variable };
  }
  // The indexes may have been meant for the command line of sbatch. A list can use the variable too, but has no #!.
  const used = script.startsWith("#!") && DIRECTIVES.find(([, variable]) => script.includes(variable));
  return used ? { offset: script.indexOf(used[1]), indexes: "1-10", variable: used[1] } : undefined;
}

function sourceFor(indexes: string): string {
  if (!indexes.includes("-")) return `--values i=${indexes}`;
  if (!indexes.includes(",")) return `--range i=${indexes.replace(/[-:]/g, "..")}`;
  const runs = indexes.split(",").map((run) => {
    const [first, last = first, step = 1] = run.split(/[-:]/);
    return `seq ${first} ${step} ${last}`;
  });
  return `--lines i=<(${runs.join("; ")})`;
}

/** `file` is quoted for a shell. */
export function sweepForArray({ indexes, variable }: JobArray, file: string, script: string): string {
  const interpreter = /^#![ \t]*(?:\S*\/env[ \t]+)?([\w/][\w/. -]*)/.exec(script)?.[1]?.trim() ?? "bash";
  return `drover sweep ${sourceFor(indexes)} --env ${variable}={i} -- ${interpreter} ${file}`;
}
