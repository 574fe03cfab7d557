// Inputs that the name of their file does not give away: a command list, or a DAG under any name.
import { statSync } from "node:fs";
import { Refusal } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { readDag } from "../dag/dag.ts";
import type { Input } from "../../base/read-file.ts";
import type { DefaultRequest } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { type CommandList, readCommandList } from "./command-list.ts";
import { digestOf } from "./ids.ts";
import { Recording, STDIN, takeStdinFromLauncher, withInput } from "./input.ts";
import { announceName, keepCopy, type Naming, STDIN_SUFFIX, SWEEP_SUFFIX } from "./kept-copy.ts";

type Reopen = <T>(use: (input: Input) => T) => T;

function readEither(open: Reopen, defaults: DefaultRequest): [kind: string, CommandList] {
  const list = open((input) => readCommandList(input, defaults));
  return list ? ["commands", list] : ["dag", open((input) => readDag(input, defaults))];
}

function warnAbout({ warning }: CommandList): void {
  if (warning) printWarning(warning);
}

function fileFrontEnd(path: string, name: string): FrontEnd {
  const source = { kind: "commands", path };
  let list: CommandList;
  const load = (defaults: DefaultRequest): Workflow => {
    [source.kind, list] = readEither((use) => withInput(path, use), defaults);
    return list;
  };
  return { name, source, load, attach: () => warnAbout(list) };
}

/** Only the coordinator reads the stream, so the name is settled when it loads. */
function streamFrontEnd(path: string, naming: Naming): FrontEnd {
  if (path === STDIN) takeStdinFromLauncher();
  let bytes: Uint8Array;
  let list: CommandList;
  const frontEnd = {
    name: naming.name ?? "stdin",
    source: { kind: "commands", path },
    load(defaults: DefaultRequest): Workflow {
      return withInput(path, (input) => {
        const recording = new Recording(input);
        const [kind, workflow] = readEither((use) => use(recording.rewound()), defaults);
        bytes = recording.all();
        frontEnd.name = naming.name ?? `stdin-${digestOf(bytes, 8)}`;
        frontEnd.source = { kind, path: frontEnd.name + STDIN_SUFFIX };
        return list = workflow;
      });
    },
    attach(): void {
      keepCopy(frontEnd.source.path, [bytes]);
      announceName(frontEnd.name, naming);
      warnAbout(list);
    },
  };
  return frontEnd;
}

/** Undefined if the file is named as a DAG. */
export function commandListFrontEnd(path: string, naming: Naming): FrontEnd | undefined {
  if (/\.dag$/i.test(path)) return undefined;
  if (/\.(rescue|journal|owner)$/.test(path)) throw new Refusal(`${path} holds the state of a run; name its workflow`);
  if (path.endsWith(SWEEP_SUFFIX)) {
    const name = naming.name ?? path.slice(0, -SWEEP_SUFFIX.length);
    const load = async (defaults: DefaultRequest): Promise<Workflow> =>
      (await import("./sweep-file.ts")).loadSweep(path).workflow(defaults);
    return { name, source: { kind: "sweep", path }, load };
  }
  const stats = path === STDIN ? undefined : statSync(path, { throwIfNoEntry: false });
  if (path === STDIN || stats?.isFIFO() || stats?.isCharacterDevice()) return streamFrontEnd(path, naming);
  return fileFrontEnd(path, naming.name ?? (path.endsWith(STDIN_SUFFIX) ? path.slice(0, -STDIN_SUFFIX.length) : path));
}
