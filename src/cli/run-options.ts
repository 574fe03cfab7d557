// The options of a run. They include every option of pegasus-mpi-cluster, with its short names.
import { type Command, Option } from "commander";
import process from "node:process";
import { Refusal } from "../base/errors.ts";
import { parseSignal } from "../base/status.ts";
import { parseInteger, parseNumber, parseSize } from "../base/units.ts";
import { parseCpus, parseGpus, withAmount } from "../inputs/dag/task-options.ts";
import type { Amounts } from "../engine/graph/task.ts";
import { DEFAULT_OPTIONS, type RunOptions } from "../engine/run/options.ts";
import { argument, duration, integer, repeated, size } from "./arguments.ts";
import { FORMATS } from "./inputs.ts";

const MOST_SLOTS = 65536;
/** A host keeps a list of its CPUs, so a slip of a few zeros would fill the memory. */
const MOST_HOST_CPUS = 2 ** 20;

function parseSlots(text: string): number | "auto" {
  return text.toLowerCase() === "auto" ? "auto" : parseInteger(text, 1, MOST_SLOTS);
}

function parseHostMemory(text: string): number {
  if (parseSize(text) === 0) throw new Refusal(`'${text}' must be more than 0`);
  return parseSize(text);
}

function option(flags: string, description: string, parse?: (text: string) => unknown): Option {
  const created = new Option(flags, description);
  return parse ? created.argParser(parse) : created;
}

function patterns(flags: string, description: string): Option {
  return new Option(flags, `${description}; an id, label, output or glob, and may be repeated`).argParser(repeated);
}

function counter(flags: string, description: string): Option {
  return new Option(flags, description).argParser((_, count: number = 0) => count + 1);
}

/** For every command that reads an input file. */
export function formatOption(): Option {
  return new Option("--format <format>", "what the file is (default: guessed from its name and content)")
    .choices(FORMATS);
}

/** The requests of tasks that state none, which `check` and `plan` take too. */
export function taskRequestOptions(): Option[] {
  return [
    option("--task-cpus <n>", "CPUs for tasks that state none (default: 1)", argument(parseCpus)),
    option("--task-memory <size>", "memory for tasks that state none, as in 512M or 2G", size),
    option("--task-gpus <n>", "GPUs for tasks that state none; a fraction shares one", argument(parseGpus)),
  ];
}

/** For `plan` too. */
export function limitOptions(): Option[] {
  return [
    option(
      "--limit <name=n>",
      "the tasks that run at once may use this much of NAME, over all hosts; may be repeated",
      argument<Amounts>((text, earlier) => withAmount(earlier, text)),
    ),
    option(
      "--uses <name[=n]>",
      "every task uses this much of the limit NAME (default: 1); may be repeated",
      argument<Amounts>((text, earlier) => withAmount(earlier, text, 1)),
    ),
  ];
}

function groupedOptions(): Record<string, Option[]> {
  return {
    "Resources:": [
      option(
        "-j, --slots <n|auto>",
        "tasks at a time on each rank; under a launcher, rank 0 then works too",
        argument(parseSlots),
      ),
      option("--host-cpus <n>", "CPUs of each host (default: what the job was granted)", integer(0, MOST_HOST_CPUS)),
      option(
        "--host-memory <size>",
        "memory of each host (default: what the job was granted)",
        argument(parseHostMemory),
      ),
      option("--host-gpus <n|list>", "GPUs of each host, as a count or as devices such as 4,6"),
      ...taskRequestOptions(),
      ...limitOptions(),
      option("--strict-limits", "limit each task's address space to the memory it asked for"),
      option("--keep-affinity", "leave the launcher's CPU pinning in place"),
      option("--set-affinity", "bind each task with several CPUs to its own"),
    ],
    "Failures and time:": [
      option("-t, --tries <n>", "attempts for tasks that state none (default: 1)", integer(1)),
      option(
        "--retry-delay <duration>",
        "the wait between tries, for tasks that state none (default: up to 1s)",
        duration,
      ),
      option(
        "-m, --max-failures <n>",
        "start nothing more once this many tasks have failed (default: no limit)",
        integer(0),
      ),
      option("--no-quarantine", "keep using a host on which task after task fails"),
      option("--timeout <duration>", "time limit for tasks that state none, as in 90s, 5m or 1:30:00", duration),
      option("--max-wall-time <minutes>", "stop the run after this many minutes", argument(parseNumber)),
      option("--stop-signal <signal>", "what tasks get when they must end (default: TERM)", argument(parseSignal)),
      option("--grace <duration>", "how long after that they are killed (default: 10s)", duration),
    ],
    "Resuming:": [
      option("--name <name>", "name the state files after this instead of the input file"),
      option("-r, --rescue <file>", "the rescue file (default: FILE.rescue)"),
      option("-s, --skip-rescue", "start afresh: run done tasks again"),
      option(
        "--rerun-changed",
        "run again the done tasks whose command, parents or JDL inputs have changed, and their descendants",
      ),
      patterns("--rerun <task>", "run this task and its descendants again"),
      patterns("--only <task>", "run just this task and what it needs"),
      option("--checksum", "judge the files that tasks read by their content, not by size and time"),
      option(
        "--latency-wait <duration>",
        "how long to wait for a file that a task names to appear (default: 5s)",
        duration,
      ),
      option("-n, --nolock", "do not keep a second run out"),
    ],
    "A live run:": [
      option("--keep-open", "wait for tasks from `drover add` until `drover close`"),
      option("--client <in,out>", "take requests from a socket or two pipes, given as descriptors or names"),
    ],
    "Output:": [
      option("-o, --stdout <file>", "where the tasks' stdout goes (default: drover's own)"),
      option("-e, --stderr <file>", "where the tasks' stderr goes (default: drover's own)"),
      option("--per-task-stdio", "write ID.out.NNN and ID.err.NNN for each attempt instead"),
      option("--keep-order", "print the stdout of successful attempts in the order of the input")
        .conflicts(["perTaskStdio", "pegasus", "monitordHack"]),
      option("--maxfds <n>", "forwarding targets to keep open (default: 256)", integer(1)),
      option("--summary <file>", "write the final counts there as JSON"),
      option("--no-progress", "show no progress"),
      counter("-v, --verbose", "say more; may be repeated"),
      counter("-q, --quiet", "say less; may be repeated"),
    ],
    "Hosts and MPI:": [
      option("--host-script <program>", "run this once on each host before any task"),
      option("--host-script-timeout <duration>", "how long it may take (default: 60s)", duration),
      option("--mpi-lib <file>", "the MPI library to load (or set DROVER_MPI_LIB)"),
      option("--task-launcher <line>", "how to start tasks that have --ranks"),
      option("--rank-timeout <duration>", "give up on a rank that is silent this long (default: 30s)", duration),
      option("--no-sleep-on-recv", "poll for messages without sleeping"),
    ],
    "Elastic runs:": [
      option("--elastic", "join the run that other processes have started, or start it; uses TCP and no MPI")
        .conflicts(["nolock", "mpiLib"]),
      option("--idle-timeout <duration>", "leave after this long with nothing to do (default: never)", duration),
      option("--interface <name>", "the network to listen on, such as ib0 (default: all)"),
    ],
    "Pegasus:": [
      option("--pegasus", "write cluster records and pegasus-mpi-cluster's messages"),
      option("--jobstate-log", "write jobstate.log"),
      option("--monitord-hack", "write FILE.dagman.out; implies --pegasus and --per-task-stdio"),
      option("--resource-log", "write FILE.resource (the default with --pegasus)"),
      option("--no-resource-log", "do not"),
    ],
  };
}

/** What most runs need. The help lists these first, in this order. */
const COMMON = ["--slots", "--task-cpus", "--task-memory", "--tries", "--timeout", "--stdout", "--stderr"]
  .concat("--name", "--skip-rescue", "--only", "--rerun");
export const COMMON_HEADING = "Common options:";

/** New objects each time. `longOnly` is for `submit`, where gLite's -o and -r mean other things. */
export function runOptions({ longOnly = false } = {}): Option[] {
  const all = Object.entries(groupedOptions()).flatMap(([heading, options]) =>
    options.map((each) => {
      if (longOnly && each.short !== "-j") [each.flags, each.short] = [each.flags.replace(/^-\w, /, ""), undefined];
      return each.helpGroup(heading);
    })
  );
  const common = COMMON.map((flag) => all.find(({ long }) => long === flag)!.helpGroup(COMMON_HEADING));
  return [...common, ...all.filter((each) => !common.includes(each))];
}

export function addRunOptions(command: Command): Command {
  return runOptions().reduce((result, each) => result.addOption(each), command);
}

function fromVariable<T>(name: string, parse: (text: string) => T): T | undefined {
  const text = process.env[name];
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw new Refusal(`Invalid value for ${name}: ${(error as Error).message}`);
  }
}

/** Flags win over the PMC_* variables, and those over the defaults. */
export function resolveRunOptions(flags: Partial<RunOptions>): RunOptions {
  const options: RunOptions = {
    ...DEFAULT_OPTIONS,
    hostScript: process.env.PMC_HOST_SCRIPT,
    hostMemory: fromVariable("PMC_HOST_MEMORY", parseSize),
    hostCpus: fromVariable("PMC_HOST_CPUS", (text) => parseInteger(text, 0, MOST_HOST_CPUS)),
    maxWallTime: fromVariable("PMC_MAX_WALL_TIME", parseNumber),
    ...flags,
  };
  if (options.setAffinity && options.hostCpus) throw new Refusal("--host-cpus is not compatible with --set-affinity");
  if (options.rankTimeout < 1) throw new Refusal("--rank-timeout must be at least 1s");
  if (options.elastic && options.skipRescue) {
    throw new Refusal(
      "-s cannot go with --elastic, or each process that joins would start afresh; remove the rescue file instead",
    );
  }
  if (options.elastic && options.rerun) {
    throw new Refusal("--rerun cannot go with --elastic, or each new coordinator would run the tasks once more");
  }
  if (!options.elastic && (options.idleTimeout ?? options.interface) !== undefined) {
    throw new Refusal(`${options.interface === undefined ? "--idle-timeout" : "--interface"} needs --elastic`);
  }
  options.pegasus ||= options.monitordHack;
  return options;
}
