// Every thread of a workflow imports the library, so the job API is loaded only when it is called.
import type * as Api from "./api.ts";

export type {
  FetchOptions,
  Job,
  JobOptions,
  JobResource,
  JobState,
  JobStatus,
  JobWaitOptions,
  ResourceDescription,
  Transfer,
} from "./api.ts";

const load = (): Promise<typeof Api> => import("./api.ts");

export const openResource: typeof Api.openResource = async (...args) => (await load()).openResource(...args);
export const submitJdl: typeof Api.submitJdl = async (...args) => (await load()).submitJdl(...args);
export const listMatch: typeof Api.listMatch = async (...args) => (await load()).listMatch(...args);
export const restoreJob: typeof Api.restoreJob = async (...args) => (await load()).restoreJob(...args);
export const saveResources: typeof Api.saveResources = async (...args) => (await load()).saveResources(...args);
