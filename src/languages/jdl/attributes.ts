// The attributes that drover knows: where each has an effect, and why some are ignored.
import { distance } from "fastest-levenshtein";

/** The kinds of record or job in which an attribute can have an effect. */
export type Use = "job" | "steps" | "partitionable" | "parametric" | "composite" | "dag" | "node";

const ACTED_ON: Record<Use, string> = {
  job: `Type JobType Executable Arguments StdInput StdOutput StdError InputSandbox OutputSandbox Requirements Rank
    DefaultRank FuzzyRank NodeNumber CpuNumber SMPGranularity HostNumber WholeNodes GPUNumber Environment Prologue
    Epilogue PrologueArguments EpilogueArguments RetryCount ShallowRetryCount ExpiryTime SubmitTo QueueName BatchSystem
    InputSandboxBaseURI OutputSandboxBaseDestURI OutputSandboxDestURI JobName JobGroup UserTags VirtualOrganisation
    VirtualOrganization Site BannedSites BannedSite Tags NumberOfProcessors CPUTime`,
  steps: "JobSteps CurrentStep",
  partitionable: "PreJob PostJob StepWeight PartitionNumber",
  parametric: "Parameters ParameterStart ParameterStep ParameterFactor",
  composite: "NodesCollocation Max_Running_Nodes Max_Nodes_Running DefaultNodeRetryCount DefaultNodeShallowRetryCount",
  dag: "Nodes Dependencies",
  node: "Description File NodeName Node_Retry_Count",
};

export const WHERE_IT_BELONGS: Record<Use, string> = {
  job: "it belongs in the job's own description",
  steps: "it needs JobType Checkpointable or Partitionable",
  partitionable: 'it needs JobType = "Partitionable"',
  parametric: "it needs Parameters",
  composite: "it belongs at the top of a job that has nodes",
  dag: 'it needs Type = "DAG" or "Collection", at the top of the file',
  node: "it belongs to a node of a DAG or collection",
};

const IGNORED: Record<string, string> = {
  "drover uses no grid credentials, accounting or broker": `MyProxyServer HLRLocation LBAddress JobProvenance MwVersion
    CERequirements ShortDeadlineJob EnableWMSFeedback SignificantAttributes AllowZippedISB ZippedISB Node_Type`,
  "drover opens no port; use `drover output --partial` or `drover attach`": `PerusalFileEnable PerusalTimeInterval
    PerusalFilesDestURI ListenerHost ListenerPort ListenerPipeName`,
  "drover has no catalogue of grid data": `InputData DataRequirements DataCatalog DataCatalogType DataAccessProtocol
    ReplicaCatalog StorageIndex`,
  "nothing is uploaded to grid storage; its files join the output sandbox": "OutputData",
  "nothing is uploaded to grid storage": "OutputSE OutputPath",
  "it is DIRAC's bookkeeping": "Priority Platform LogLevel Owner OwnerGroup",
};

export interface Known {
  readonly name: string;
  readonly use?: Use;
  readonly ignoredBecause?: string;
}

/** By name in lower case. */
export const KNOWN: ReadonlyMap<string, Known> = new Map([
  ...Object.entries(ACTED_ON).flatMap(([use, names]) => names.split(/\s+/).map((name) => ({ name, use: use as Use }))),
  ...Object.entries(IGNORED).flatMap(([why, names]) =>
    names.split(/\s+/).map((name) => ({ name, ignoredBecause: why }))
  ),
].map((known) => [known.name.toLowerCase(), known]));

/** "did you mean X?" if some name is within two edits. */
export function suggestion(name: string, names: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = 3;
  for (const candidate of names) {
    if (Math.abs(candidate.length - name.length) >= least || name.length > 100) continue;
    const edits = distance(name.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best && `did you mean ${best}?`;
}
