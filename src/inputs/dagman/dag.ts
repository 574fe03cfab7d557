// What a DAG file says, with its includes read and its splices not yet expanded.
import type { NameTable } from "./names.ts";
import type { FileLine } from "./sources.ts";

export interface NodeScript {
  readonly argv: readonly string[];
  /** If it exits with `code`, it runs again after `seconds`. */
  readonly defer?: { readonly code: number; readonly seconds: number };
  /** These streams are appended to the file. */
  readonly debug?: { readonly file: string; readonly streams: readonly ("stdout" | "stderr")[] };
}

/** A submit description inside a DAG file. Its place is that of its first line. */
export interface InlineDescription extends FileLine {
  readonly text: string;
}

/** A JOB, FINAL or SUBDAG line, and what other lines say of that node. Every copy of a splice shares it. */
export interface NodeDefinition extends FileLine {
  readonly kind: "job" | "final" | "subdag";
  readonly name: string;
  /** The submit file or sub-DAG is sought from here, and the scripts run here. */
  folder: string;
  source: string | InlineDescription;
  isNoop?: boolean;
  isDone?: boolean;
  /** Names in lower case, each followed by its value. The submit file overrules the first list, and the second it. */
  prepended?: string[];
  appended?: string[];
  pre?: NodeScript;
  post?: NodeScript;
  preSkip?: number;
  retry?: { readonly count: number; readonly unlessExit?: number };
  abort?: { readonly code: number; readonly dagCode: number };
  priority?: number;
  category?: string;
}

export interface Splice extends FileLine {
  readonly kind: "splice";
  readonly name: string;
  readonly dag: DagFile;
}

/** A PARENT line. Its parents are `DagFile.linked` from `start` to `middle`, and its children from there to `end`. */
export interface Dependency extends FileLine {
  readonly start: number;
  readonly middle: number;
  readonly end: number;
}

export interface DagFile {
  readonly members: (NodeDefinition | Splice)[];
  /** In `members`, by name. */
  readonly positions: NameTable;
  /** What the PARENT lines name: a position in `members`, or a name that had not been declared yet. */
  readonly linked: (number | string)[];
  readonly dependencies: Dependency[];
  readonly maxJobs: Map<string, number>;
  /** From ENV SET. */
  readonly variables: Record<string, string>;
  final?: NodeDefinition;
  /** Its nodes and splices, and theirs. It is known before any is made, so an exploding splice costs nothing. */
  expandedSize: number;
}
