// What `submit` checks and says about the name of a workflow's state, before the job is queued.
import { Buffer } from "node:buffer";
import { accessSync, constants, existsSync } from "node:fs";
import { basename, dirname, isAbsolute, relative, resolve } from "node:path";
import { Refusal, trying } from "../../base/errors.ts";
import { isFolder, listFolder } from "../../base/file-names.ts";
import { printMessage, printWarning } from "../../base/print.ts";
import { shellQuote } from "../../base/shell.ts";
import { printable } from "../../base/table.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { scanJournal } from "../../engine/state/journal-frames.ts";
import { Frame } from "../../engine/state/journal-records.ts";
import { statePaths } from "../../engine/state/paths.ts";
import { jobsOf, runArgumentsOf, runOf } from "../../sites/jobs/lookup.ts";
import { folderInPlace, type JobSpec } from "../../sites/jobs/record.ts";

const LONGEST_FILE_NAME_BYTES = 255;

/** `folder` is where the run will work, if that is on this machine. */
function refuseUnusable(spec: JobSpec, path: string, flag: string, folder: string | undefined): void {
  const refuse = (cause: string): never => {
    const hint = flag === "--name" ? "; --job-name labels the job and names no file" : "";
    throw new Refusal(printable(`${flag} cannot name the run's state: ${cause}${hint}`));
  };
  const parent = dirname(path);
  if (path.split("/").some((part) => Buffer.byteLength(part) > LONGEST_FILE_NAME_BYTES)) refuse("it is too long");
  if (folder === undefined) {
    const isSent = spec.description.inputs.some((input) =>
      input.kind === "file" && input.name === parent.split("/")[0]
    );
    const mayExist = parent === "." || isAbsolute(parent) || isSent || spec.workFolder !== undefined || spec.setup;
    if (!mayExist) refuse(`the job's new folder on the site has no folder ${parent}`);
  } else if (isFolder(resolve(folder, parent))) {
    trying(`keep the run's state in ${parent}`, () => accessSync(resolve(folder, parent), constants.W_OK), Refusal);
  } else if (parent !== "." && !spec.setup) refuse(`there is no folder ${parent}`);
}

/** The names of the runs of `file` whose journals are in `folder`, as absolute paths. */
function namesInFolder(file: string, folder: string): string[] {
  return (isFolder(folder) ? listFolder(folder) : []).filter((name) => name.endsWith(".journal")).flatMap((name) => {
    let source: string | undefined;
    try {
      scanJournal(realDisk, resolve(folder, name), { [Frame.run]: (run) => source = run.source.path }, {
        checksAll: false,
      });
    } catch {
      // Other programs call their files journals too, and those say nothing about this workflow.
    }
    return source !== undefined && resolve(folder, source) === file ? resolve(folder, basename(name, ".journal")) : [];
  });
}

function warnOfOtherState(file: string, folder: string): void {
  const ofJobs = jobsOf(file).filter(folderInPlace).map((job) => runOf(job)!.name);
  const other = [file, ...ofJobs.reverse(), ...namesInFolder(file, folder)]
    .find((name) => existsSync(statePaths(name).rescue));
  if (other === undefined) return;
  const [shownFile, name] = [relative(".", file), relative(folder, other)];
  const advice = other === file ? "leave out --name, or write --job-name" : `write --name ${shellQuote(name)}`;
  printWarning(printable(
    `${shownFile} has state under another name, in ${name}.rescue, so its tasks will run again and forward their ` +
      `data again; to resume that run, ${advice}`,
  ));
}

export function checkRunName(spec: JobSpec, isRemote: boolean): void {
  const { file, name, rescue } = runArgumentsOf(spec), folder = isRemote ? undefined : spec.workFolder!;
  const paths = statePaths(name ?? file, rescue), flag = rescue === undefined ? "--name" : "--rescue";
  if ((name ?? rescue) !== undefined) refuseUnusable(spec, paths.journal, flag, folder);
  if (rescue !== undefined) return;
  if (name !== undefined) {
    printMessage(
      printable(`--name also names the run's state, ${paths.rescue}; --job-name sets the job's label alone`),
    );
  }
  if (folder !== undefined && !existsSync(resolve(folder, paths.rescue))) warnOfOtherState(spec.file!, folder);
}
