// What a JDL file means, as plain data. Nothing here knows sites, processes or the job store.

/** One job or node, fully resolved, as data that JSON can hold. Nodes share parts, so never modify one. */
export interface JobDescription {
  /** The node's name. For a job that is not composite, the file's name without its ending. */
  readonly name: string;
  /** JobType MPICH: start `resources.cpus` ranks through the site's launcher. */
  readonly mpi: boolean;
  readonly interactive: boolean;
  /** A file name, never shell text. A relative one is sought in the working folder and then on PATH. */
  readonly executable: string;
  /** Shell text, to be read exactly once by /bin/sh on the site. */
  readonly arguments: string;
  readonly prologue?: JobProgram;
  readonly epilogue?: JobProgram;
  /** File names. The last two may be equal. */
  readonly stdInput?: string;
  readonly stdOutput?: string;
  readonly stdError?: string;
  /** To be applied in order. A parametric node's begins with ParameterValue. */
  readonly environment: readonly Variable[];
  readonly inputs: readonly SandboxInput[];
  /** OutputSandbox, and after it the files that OutputData names. */
  readonly outputs: readonly SandboxOutput[];
  /** OutputSandboxBaseDestURI as an absolute local path: where outputs without a `destination` go. */
  readonly outputFolder?: string;
  readonly resources: Resources;
  readonly placement: Placement;
  readonly retryCount: number;
  /** Retries for failures before the program starts. With -1 those count against `retryCount` too. */
  readonly shallowRetryCount: number;
  /** Unix seconds. When absent, a day after the job begins Waiting. */
  readonly expiryTime?: number;
  readonly labels: Labels;
  /** The state that the first attempt starts from: for a Checkpointable job, and every node of a partitionable one. */
  readonly checkpoint?: CheckpointState;
  /** In a part of a partitionable job: the number of `prejob`, whose last saved values the part starts with. */
  readonly valuesFrom?: number;
  /** In `postjob`: the node numbers of part_0, part_1, …, whose outputs and states it finds under `parts/`. */
  readonly parts?: readonly number[];
}

export interface JobProgram {
  readonly executable: string;
  readonly arguments: string;
}

export interface Variable {
  /** Always a valid shell name. */
  readonly name: string;
  /** Without the pair of quotes that may have surrounded it. */
  readonly value: string;
  /** Whether `$NAME` and `${NAME}`, and nothing else, expand on the site. */
  readonly expand: boolean;
}

export type SandboxInput = FileInput | NodeInput;

/** A file or folder on the submitting machine, which arrives in the working folder as `name`. */
export interface FileInput {
  readonly kind: "file";
  /** Absolute. With `requireFiles: false` it may not exist, or still be a glob. */
  readonly path: string;
  readonly name: string;
}

/** What an ancestor produced under one entry of its OutputSandbox. The files arrive under their base names. */
export interface NodeInput {
  readonly kind: "node";
  readonly node: number;
  readonly nodeName: string;
  /** Equal to the `pattern` of one of that node's outputs. */
  readonly pattern: string;
}

export interface SandboxOutput {
  /** A name or glob relative to the working folder; never absolute, and free of `..`. */
  readonly pattern: string;
  /** This entry's OutputSandboxDestURI as an absolute local path. It ends in `/` if it was written as a folder. */
  readonly destination?: string;
}

export interface Resources {
  /** In all, not per host. */
  readonly cpus: number;
  /** HostNumber; 1 for DIRAC's NumberOfProcessors. */
  readonly hosts?: number;
  /** SMPGranularity. */
  readonly leastCpusPerHost?: number;
  readonly wholeHosts: boolean;
  readonly gpusPerHost: number;
  /** CPUTime, which is the time limit. */
  readonly seconds?: number;
}

/** What `matchSites` reads. The expressions stand alone: the job's own attributes are already written into them. */
export interface Placement {
  readonly requirements: string;
  /** Rank or DefaultRank. When absent, the default for the job's type applies. */
  readonly rank?: string;
  readonly fuzzyRank: boolean;
  readonly submitTo?: string;
  readonly queueName?: string;
  readonly batchSystem?: string;
  /** DIRAC's Site. Empty allows all. */
  readonly sites: readonly string[];
  readonly bannedSites: readonly string[];
  readonly tags: readonly string[];
}

export interface Labels {
  readonly jobName?: string;
  readonly jobGroup?: string;
  readonly virtualOrganisation?: string;
  readonly userTags?: Readonly<Record<string, string>>;
}

/**
 * A part of a partitionable job has only its own labels in `jobSteps`. If the steps are a count, the part's count is
 * where it ends and `currentStep` is where it begins, so that steps keep their numbers.
 */
export interface CheckpointState {
  /** Empty until a state has been saved. */
  readonly stateId: string;
  readonly jobSteps: number | readonly string[];
  /** From 0. Equal to the number of steps when none is left. */
  readonly currentStep: number;
  /** Names ignore case. */
  readonly userData: readonly { readonly name: string; readonly values: readonly string[] }[];
}

/** A plan of kind "job" has one node, whose description says whether it is MPICH, interactive or checkpointable. */
export type PlanKind = "job" | "dag" | "collection" | "parametric" | "partitionable";

/** Node `children[i]` waits for node `parents[i]`. No edge repeats, and there is no cycle. */
export interface Edges {
  readonly parents: Int32Array;
  readonly children: Int32Array;
}

export interface JobPlan {
  readonly kind: PlanKind;
  /** The labels of the job as a whole. */
  readonly labels: Labels;
  /** Whole lines, `file:line:column: text`. Notices name what was ignored. */
  readonly notices: readonly string[];
  readonly warnings: readonly string[];
  /** Absent when unlimited. */
  readonly maxRunningNodes?: number;
  /** Whether all nodes must go to one site; see `matchTogether`. */
  readonly collocate: boolean;
  readonly nodeCount: number;
  readonly edges: Edges;
  /** Names are unique, but are users' text: one may hold `/`, spaces or be `..`. */
  nodeName(index: number): string;
  /** Built on demand. `id` replaces DIRAC's `%j`, and defaults to the node's name. */
  node(index: number, id?: string): JobDescription;
  /** Every local file that any node takes as input, once each. */
  inputFiles(): string[];
  /** JSON data from which `restorePlan` makes the same plan without touching the disk. */
  snapshot(): PlanSnapshot;
}

export interface LoadOptions {
  /** Where relative paths start. Default: the current folder. */
  readonly cwd?: string;
  /** Default true. When false, input files need not exist and are not looked at. */
  readonly requireFiles?: boolean;
  /** Drops what names sites: Requirements, Site, Tags, SubmitTo, QueueName and BatchSystem. */
  readonly ignoreRequirements?: boolean;
  /** The path is a folder, whose `*.jdl` files form one collection. */
  readonly collection?: boolean;
  /** The path of a saved state to start from. */
  readonly checkpoint?: string;
}

/** Everything that loading learnt from outside. Opaque to all but this folder. */
export interface PlanSnapshot {
  readonly version: number;
  readonly path: string;
  readonly options: LoadOptions & { readonly cwd: string };
  /** What `time()` and `random()` start from outside matchmaking. */
  readonly time: number;
  readonly seed: number;
  /** Whether the text was made from a command line. */
  readonly command: boolean;
  /** The size of all input files. */
  readonly inputBytes: number;
  /** Texts by absolute path. */
  readonly sources: Readonly<Record<string, string>>;
  /** The files found for each path or glob. */
  readonly found: Readonly<Record<string, readonly string[]>>;
}
