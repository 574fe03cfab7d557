import { homedir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";

/** The folder for the user's jobs and resources.xml. */
export function droverHome(): string {
  return resolve(process.env.DROVER_HOME || join(homedir(), ".local/state/drover"));
}
