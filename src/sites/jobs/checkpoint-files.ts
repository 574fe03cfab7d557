// What a checkpointable attempt has in its own folder, beside the working folder `work`.
import { shellJoin, shellQuote } from "../../base/shell.ts";
import { printCheckpoint } from "../../languages/jdl/checkpoint.ts";
import type { CheckpointState } from "../../languages/jdl/job.ts";

/** The program that `$DROVER_CHKPT` names. */
export const COMMAND_FILE = "chkpt";
/** The state with the changes that are not saved yet. */
export const STATE_FILE = "chkpt.state";
/** The saved states, or a link to them. */
export const SAVED_FOLDER = "saved";

/**
 * The texts of the two files, by name. `drover` is the command that starts drover where the job runs.
 * The program sets its own variable again, since a launcher may not pass that on to other hosts.
 */
export function checkpointFiles(folder: string, start: CheckpointState, drover: readonly string[]): [string, string][] {
  const command = shellJoin([...drover, "checkpoint"]);
  const program = `#!/bin/sh
export DROVER_CHKPT=${shellQuote(`${folder}/${COMMAND_FILE}`)}
case $1 in set | append) operation=$1; shift; exec ${command} $operation -- "$@" ;; esac
exec ${command} "$@"
`;
  return [[COMMAND_FILE, program], [STATE_FILE, `${printCheckpoint(start)}\n`]];
}
