// Shows a run with `--keep-order`: as usual, but with `OrderedOutput` between the tasks and their stdout.
import { existsSync, realpathSync, statSync } from "node:fs";
import { Refusal, trying } from "../../base/errors.ts";
import { requireFolderName } from "../../base/working-folder.ts";
import type { RunParts } from "../../engine/run/parts.ts";
import { isOwnStream, realDisk } from "../../engine/state/disk.ts";
import { statePaths } from "../../engine/state/paths.ts";
import { present } from "../presentation.ts";
import { OrderedOutput } from "./keep-order.ts";

export const presentInOrder: RunParts["present"] = async (frontEnd, workflow, options, meters, writes) => {
  if (options.pegasus) {
    throw new Refusal("--keep-order cannot be used with the Pegasus profile, which #@ lines turn on");
  }
  requireFolderName();
  const paths = statePaths(frontEnd.name, options.rescue);
  const path = options.stdout === "stdout" ? "/dev/stdout" : options.stdout;
  const target = trying(`write ${path}`, () => realDisk.openToAppend(path), Refusal);
  const usual = await present(frontEnd, workflow, { ...options, stdout: paths.stdout }, meters, writes);
  const isRewritten = target.isRegular && !isOwnStream(target);
  if (
    isRewritten &&
    [paths.stdout, options.stderr].some((other) => existsSync(other) && realpathSync(other) === target.path)
  ) {
    throw new Refusal(
      `--keep-order writes ${options.stdout} anew on each run, so it must hold the tasks' stdout alone`,
    );
  }
  const ordered = new OrderedOutput({
    graph: workflow.graph,
    grows: workflow.grows ?? false,
    journalPath: paths.journal,
    target,
    log: writes.openLog(path, "text"),
    writes,
    beforeWrite: usual.outputs.beforeWrite,
    warn: usual.warn,
  });
  const mayResume = !options.skipRescue && statSync(paths.rescue, { throwIfNoEntry: false })?.isFile();
  return {
    ...usual,
    listeners: [ordered, ...usual.listeners],
    recover: mayResume ? () => ordered.recover() : undefined,
    begin(isResumed) {
      usual.begin(isResumed);
      if (isRewritten) trying(`write ${options.stdout}`, () => target.truncate(0));
    },
  };
};
