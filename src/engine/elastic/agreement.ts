// What the processes of one elastic run must agree on. The coordinator states it in the owner record, so a process
// that differs learns why without talking to it, even if their versions could not talk at all.
import { readFileSync, realpathSync } from "node:fs";
import { dirname, relative } from "node:path";
import { crc32 } from "../../../ffi/checksum.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { signalName } from "../../base/status.ts";
import { describeHolder, type Holder } from "../../system/lock/holder.ts";
import { commandHash } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import { PROTOCOL_VERSION } from "../protocol/elastic.ts";
import type { FrontEnd } from "../run/front-end.ts";
import type { RunOptions } from "../run/options.ts";
import { statePaths } from "../state/paths.ts";

export interface Agreement {
  readonly protocol: number;
  /** Stands for the whole input. */
  readonly workflow: string;
  /** By flag, the run-wide options that have a value, and `true` for those that are just on. */
  readonly options: Readonly<Record<string, string | true>>;
}

/** The part of the owner record that only an elastic coordinator writes. */
export interface Invitation extends Agreement {
  /** Absent until the coordinator listens. */
  readonly port?: number;
  readonly addresses?: readonly string[];
}

/** The others, such as `-j`, `--max-wall-time` or `-v`, are each process's own. */
const RUN_WIDE = [
  "taskCpus",
  "taskMemory",
  "taskGpus",
  "uses",
  "limit",
  "taskLauncher",
  "setAffinity",
  "strictLimits",
  "tries",
  "retryDelay",
  "maxFailures",
  "timeout",
  "grace",
  "rankTimeout",
  "hostScript",
  "hostScriptTimeout",
  "rerunChanged",
  "only",
  "keepOpen",
  "checksum",
  "latencyWait",
  "stdout",
  "stderr",
  "perTaskStdio",
  "keepOrder",
  "pegasus",
  "jobstateLog",
  "monitordHack",
  "resourceLog",
] as const satisfies (keyof RunOptions)[];

function shown(value: unknown): string | true {
  if (typeof value !== "object") return value === true || String(value);
  if (Array.isArray(value)) return value.toSorted().join(" ");
  return Object.entries(value!).map((pair) => pair.join("=")).sort().join(" ");
}

/** A workflow in code has no tasks yet, and is known by its file. */
function checksumOf({ source: { path } }: FrontEnd, workflow: Workflow): number {
  const { digest, grows, graph } = workflow;
  if (digest !== undefined) return digest;
  if (grows && path !== undefined) return crc32(trying(`read ${path}`, () => readFileSync(path)));
  let checksum = 0;
  for (let task = 0; task < graph.size; task++) {
    checksum = crc32(`${graph.id(task)} ${commandHash(workflow.spec(task))}`, checksum);
  }
  return checksum;
}

/**
 * Relative paths in tasks and options must mean the same files to every process. Hosts may mount the folder under
 * different names, so it is given as seen from the run's own files.
 */
function workingFolder({ name }: FrontEnd, { rescue }: RunOptions): string {
  const { owner } = statePaths(name, rescue);
  const home = trying(`write the run's state, ${owner}`, () => realpathSync(dirname(owner)), Refusal);
  return `'${relative(home, ".") || "."}' (seen from the run's files)`;
}

export function agreementOf(frontEnd: FrontEnd, workflow: Workflow, options: RunOptions): Agreement {
  const checksum = checksumOf(frontEnd, workflow);
  const flags = RUN_WIDE.filter((name) => options[name] !== undefined && options[name] !== false)
    .map((name) => [`--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`, shown(options[name])]);
  flags.push(["--stop-signal", signalName(options.stopSignal)]);
  flags.push(["the working folder", workingFolder(frontEnd, options)]);
  if (!options.quarantine) flags.push(["--no-quarantine", true]);
  return {
    protocol: PROTOCOL_VERSION,
    workflow: String(checksum),
    options: { ...Object.fromEntries(flags), ...frontEnd.variant },
  };
}

export function invitationOf(owner: Holder): Invitation | undefined {
  return owner.elastic as Invitation | undefined;
}

function differences(own: Agreement, other: Agreement): string[] {
  if (own.protocol !== other.protocol) {
    return [`it is another version of drover, with protocol ${other.protocol} where this one has ${own.protocol}`];
  }
  const lines = own.workflow === other.workflow ? [] : ["its workflow differs, or the file has been edited since"];
  for (const flag of Object.keys({ ...own.options, ...other.options })) {
    const [here, there] = [own, other].map(({ options: { [flag]: value } }) =>
      value === undefined ? `no ${flag}` : value === true ? flag : `${flag} ${value}`
    );
    if (here !== there) lines.push(`it has ${there}, and this process has ${here}`);
  }
  return lines;
}

/** Why a process with this agreement cannot work under that owner, if it cannot. */
export function objectionTo(owner: Holder, own: Agreement, name: string): string | undefined {
  const [other, who] = [invitationOf(owner), describeHolder(owner)];
  if (!other) return `${name} is already locked by another process: it is being run without --elastic by ${who}`;
  const lines = differences(own, other);
  return lines.length === 0 ? undefined : `cannot join the run of ${name} that ${who} coordinates: ${lines.join("; ")}`;
}
