// Tells HTCondor's files from other inputs by their content. The rest of this folder is loaded only for them.
import { statIfThere } from "../../base/file-names.ts";
import { withInputFile } from "../../base/read-file.ts";
import { requireFolderName } from "../../base/working-folder.ts";
import type { Controller, FrontEnd } from "../../engine/run/front-end.ts";
import { runnersWith } from "../../runners/registry.ts";
import { DAG_RECORD, readHead } from "../other-formats.ts";
import { WORKFLOW_LIMIT } from "../text-file.ts";
import { CONDOR_RUNNER } from "./order.ts";

export type CondorKind = "dagman" | "condor-submit";

const IN_A_DAG_FILE = /^[ \t]*(JOB|NODE|FINAL|PARENT|SUBDAG|SPLICE|INCLUDE|SUBMIT[-_]DESCRIPTION)[ \t]+[^\s=]/im;
/** A list of commands may start lines with `node` or `job`, so in small letters more is needed. */
const IN_ANY_FILE = [
  /^[ \t]*(JOB|NODE|FINAL|PARENT|SUBDAG|SPLICE|INCLUDE|SUBMIT-DESCRIPTION)[ \t]+[^\s=]/m,
  /^[ \t]*(parent .* child |subdag external |(job|node)[ \t]+\S+[ \t]+(\{$|\S+\.(sub|submit|condor)\b))/im,
];
const SUBMIT_NAME = /\.(sub|submit|condor)$/i;
const QUEUE_LINE = /^[ \t]*queue\b/im;
const PROGRAM_LINE = /^[ \t]*((executable|universe|shell)[ \t]*=|include[ \t]*:)/im;

/** Undefined for any other file, and for what is no plain file: the reader of that says what is wrong. */
function condorKindOf(path: string): CondorKind | undefined {
  if (!statIfThere(path)?.isFile()) return undefined;
  const head = withInputFile(path, WORKFLOW_LIMIT, readHead);
  if (DAG_RECORD.test(head) || head.startsWith("#!")) return undefined;
  if (/\.dag$/i.test(path) ? IN_A_DAG_FILE.test(head) : IN_ANY_FILE.some((sign) => sign.test(head))) return "dagman";
  const signs = [SUBMIT_NAME.test(path), QUEUE_LINE.test(head), PROGRAM_LINE.test(head)];
  return signs.filter(Boolean).length >= 2 ? "condor-submit" : undefined;
}

/**
 * `other`, unless the file turns out to be HTCondor's or `kind` says that it is. Only the coordinator reads the file,
 * so every rank must be ready for either.
 */
export function orCondor(path: string, other: FrontEnd, kind?: CondorKind): FrontEnd {
  let chosen = other;
  return {
    get name(): string {
      return chosen.name;
    },
    get source(): FrontEnd["source"] {
      return chosen.source;
    },
    get controller(): Controller | undefined {
      return chosen.controller;
    },
    async load(defaults, purpose) {
      const found = kind ?? condorKindOf(path);
      if (found) {
        requireFolderName();
        chosen = (await import("./front-end.ts")).condorFrontEnd(found, path, other.name);
      }
      return await chosen.load(defaults, purpose);
    },
    runners: runnersWith({
      [CONDOR_RUNNER]: async (context) => new (await import("./runner.ts")).CondorRunner(context),
    }),
  };
}
