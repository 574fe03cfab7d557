// The front end for a file or stream whose kind must be told from its content: a list of commands, or a DAG.
import { statSync } from "node:fs";
import { Refusal } from "../../base/errors.ts";
import { readDag } from "../dag/dag.ts";
import { readHead, recogniseOtherFormat } from "../other-formats.ts";
import { Problems } from "../problems.ts";
import type { OpenFile } from "../../base/read-file.ts";
import type { DefaultRequest } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { FORMAT_LIST_ADVICE, readCommandList } from "./command-list.ts";
import { digestOf } from "./ids.ts";
import { Recording, STDIN, takeStdinFromLauncher, withInput } from "./input.ts";
import { announceName, keepCopy, type Naming, STDIN_SUFFIX, SWEEP_SUFFIX } from "./kept-copy.ts";

type Reopen = <T>(use: (input: OpenFile) => T) => T;

interface ListOptions extends Naming {
  /** "dag" or "list", if the user has said which. */
  readonly format?: string;
}

function refuseOtherFormat(input: OpenFile): void {
  // The advice names the file, and piped text has no name that another program could open.
  const other = recogniseOtherFormat(input.name === "stdin" ? "FILE" : input.name, readHead(input));
  if (!other) return;
  const problems = new Problems(input.name);
  problems.advice = FORMAT_LIST_ADVICE;
  throw problems.fatal(other.line, other.text);
}

/** Undefined if it is a DAG. */
export function readIfList(open: Reopen, defaults: DefaultRequest, format?: string): Workflow | undefined {
  if (format === undefined) open(refuseOtherFormat);
  return format === "dag" ? undefined : open((input) => readCommandList(input, defaults, format === "list"));
}

function readEither(open: Reopen, defaults: DefaultRequest, format?: string): [kind: string, Workflow] {
  const list = readIfList(open, defaults, format);
  return list ? ["commands", list] : ["dag", open((input) => readDag(input, defaults))];
}

function fileFrontEnd(path: string, name: string, format?: string): FrontEnd {
  const source = { kind: "commands", path };
  const load = (defaults: DefaultRequest): Workflow => {
    const [kind, workflow] = readEither((use) => withInput(path, use), defaults, format);
    source.kind = kind;
    return workflow;
  };
  return { name, source, load };
}

/** Only the coordinator reads the stream, so a name made from its text is known only after `load`. */
function streamFrontEnd(path: string, naming: ListOptions): FrontEnd {
  if (path === STDIN) takeStdinFromLauncher(naming.elastic);
  let recording: Recording | undefined;
  const read = (text: Recording, defaults: DefaultRequest): Workflow => {
    const [kind, workflow] = readEither((use) => use(text.rewound()), defaults, naming.format);
    text.finish();
    recording = text;
    frontEnd.name = naming.name ?? `stdin-${digestOf(text.all(), 8)}`;
    frontEnd.source = { kind, path: frontEnd.name + STDIN_SUFFIX };
    return workflow;
  };
  const frontEnd = {
    name: naming.name ?? "stdin",
    source: { kind: "commands", path },
    load(defaults: DefaultRequest): Workflow {
      // A process of an elastic run loads again for each further term, and a stream can be read only once.
      return recording ? read(recording, defaults) : withInput(path, (input) => read(new Recording(input), defaults));
    },
    controller: {
      begin(): void {
        keepCopy(frontEnd.source.path, [recording!.all()]);
        announceName(frontEnd.name, naming);
      },
    },
  };
  return frontEnd;
}

/** Undefined if the file is named as a DAG. */
export function commandListFrontEnd(path: string, naming: ListOptions): FrontEnd | undefined {
  if (naming.format === undefined && /\.dag$/i.test(path)) return undefined;
  if (/\.(rescue|journal|owner|secret|drover-stdout)$/.test(path)) {
    throw new Refusal(`${path} holds the state of a run; name its workflow`);
  }
  if (path.endsWith(SWEEP_SUFFIX)) {
    const name = naming.name ?? path.slice(0, -SWEEP_SUFFIX.length);
    const load = async (defaults: DefaultRequest): Promise<Workflow> =>
      (await import("./sweep-file.ts")).loadSweep(path).workflow(defaults);
    return { name, source: { kind: "sweep", path }, load };
  }
  const stats = path === STDIN ? undefined : statSync(path, { throwIfNoEntry: false });
  if (path === STDIN || stats?.isFIFO() || stats?.isCharacterDevice()) return streamFrontEnd(path, naming);
  const name = naming.name ?? (path.endsWith(STDIN_SUFFIX) ? path.slice(0, -STDIN_SUFFIX.length) : path);
  return fileFrontEnd(path, name, naming.format);
}
