import { provideLibrary } from "../api/provide.ts";
import { runParcel } from "../inputs/flow/site-unit.ts";

/** What the job of a workflow's function runs. */
export async function runUnit(parcel: string): Promise<void> {
  provideLibrary();
  await runParcel(parcel);
}
