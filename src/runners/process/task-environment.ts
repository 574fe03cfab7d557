// The variables that a task sees.
import { existsSync, realpathSync } from "node:fs";
import { isAbsolute } from "node:path";
import process from "node:process";
import { EncodedEnvironment } from "../../../ffi/strings.ts";
import { absolutePath } from "../../base/working-folder.ts";
import type { Assignment, Welcome } from "../../engine/protocol/messages.ts";

/** Forwarding pipes follow stdin, stdout and stderr. */
const FIRST_PIPE_FD = 3;
const PER_TASK_VARIABLES = ["PMC_TASK", "PMC_CPUS", "PMC_MEMORY", "PMC_AFFINITY"];

/** PWD as a shell sets it: the inherited name, which may lead through links, unless that is of another folder. */
function workingFolder(inherited = ""): string {
  const isRight = isAbsolute(inherited) && existsSync(inherited) && realpathSync(inherited) === process.cwd();
  return isRight ? inherited : absolutePath();
}

export class TaskEnvironment {
  /** What a host script sees: nothing is added. */
  readonly inherited: Readonly<Record<string, string>>;
  readonly shared: EncodedEnvironment;
  private readonly setsThreadCount: boolean;
  private lastReduced: { base: object; key: string; environment: EncodedEnvironment } | undefined;

  /** `gpuVariables` gives the variables that show a task just the named devices. */
  constructor(
    inherited: Record<string, string>,
    { rank, hostRank, settings }: Welcome,
    private readonly gpuVariables: (names: string[]) => Record<string, string>,
  ) {
    this.inherited = inherited;
    const kept = Object.entries(inherited).filter(([name]) => !PER_TASK_VARIABLES.includes(name));
    const own = { PWD: workingFolder(inherited.PWD), PMC_RANK: `${rank}`, PMC_HOST_RANK: `${hostRank}` };
    this.shared = new EncodedEnvironment({ ...Object.fromEntries(kept), ...own });
    this.setsThreadCount = settings.setsThreadCount && inherited.OMP_NUM_THREADS === undefined;
  }

  /** Everything that differs from the shared variables. */
  variablesOf({ id, cpus, memory, extras = {} }: Assignment): Record<string, string> {
    const variables: Record<string, string> = { PMC_TASK: id, PMC_CPUS: `${cpus}`, PMC_MEMORY: `${memory}` };
    if (this.setsThreadCount) variables.OMP_NUM_THREADS = `${Math.max(1, cpus / (extras.ranks ?? 1))}`;
    if (extras.cpuIds) variables.PMC_AFFINITY = extras.cpuIds.join(",");
    if (extras.gpus) Object.assign(variables, this.gpuVariables(extras.gpus));
    if (extras.cwd !== undefined) variables.PWD = absolutePath(extras.cwd);
    for (const name of extras.files?.folderVariables ?? []) variables[name] = absolutePath(extras.cwd ?? ".");
    Object.assign(variables, extras.env);
    extras.pipeForwards?.forEach(({ source }, index) => variables[source] = `${FIRST_PIPE_FD + index}`);
    return variables;
  }

  /** The shared variables are encoded again only for a task that replaces others of them than the last one did. */
  encode(assignment: Assignment): { environment: EncodedEnvironment; addedVariables: string[] } {
    if (!assignment.extras) {
      const addedVariables = [
        `PMC_TASK=${assignment.id}`,
        `PMC_CPUS=${assignment.cpus}`,
        `PMC_MEMORY=${assignment.memory}`,
      ];
      if (this.setsThreadCount) addedVariables.push("OMP_NUM_THREADS=1");
      return { environment: this.shared, addedVariables };
    }
    const variables = this.variablesOf(assignment);
    const names = Object.keys(variables);
    const base = assignment.extras.inherited ?? this.shared.variables;
    // Programs are looked up on the PATH of the encoded variables.
    if (variables.PATH !== undefined) {
      return { environment: new EncodedEnvironment({ ...base, ...variables }), addedVariables: [] };
    }
    const replaced = names.filter((name) => Object.hasOwn(base, name));
    const addedVariables = names.map((name) => `${name}=${variables[name]}`);
    const isShared = replaced.length === 0 && base === this.shared.variables;
    return { environment: isShared ? this.shared : this.encodeWithout(base, replaced), addedVariables };
  }

  private encodeWithout(base: Readonly<Record<string, string>>, names: string[]): EncodedEnvironment {
    const key = names.join("=");
    if (this.lastReduced?.key !== key || this.lastReduced.base !== base) {
      const kept = Object.entries(base).filter(([name]) => !names.includes(name));
      this.lastReduced = { base, key, environment: new EncodedEnvironment(Object.fromEntries(kept)) };
    }
    return this.lastReduced.environment;
  }
}
