// Chooses the listeners and output files that show a run.
import { existsSync, fstatSync } from "node:fs";
import { LogScreen } from "./display/log-screen.ts";
import { plainDisplay } from "./display/plain.ts";
import type { Screen } from "./display/screen.ts";
import type { Workflow } from "../engine/graph/workflow.ts";
import type { Meters, Presentation } from "../engine/run/parts.ts";
import { realDisk } from "../engine/state/disk.ts";
import { MergedOutputs, type Outputs } from "../engine/state/outputs.ts";
import type { WriteQueue } from "../engine/state/writer/queue.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { RunOptions } from "../engine/run/options.ts";

async function openScreen(runsScript: boolean): Promise<Screen> {
  // The terminal's modules are slow to load, and a batch job has no use for them.
  const mayBeTerminal = fstatSync(2).isCharacterDevice();
  return (mayBeTerminal && (await import("./display/terminal.ts")).openTerminal(runsScript)) ||
    new LogScreen();
}

/** Opens the output files, so a bad path is found before any task runs. */
export async function present(
  { name, source }: FrontEnd,
  workflow: Workflow,
  options: RunOptions,
  meters: Meters,
  writes: WriteQueue,
): Promise<Presentation> {
  const verbosity = options.verbose - options.quiet;
  const isPerTask = options.perTaskStdio || options.monitordHack;
  const merged = isPerTask ? undefined : new MergedOutputs(realDisk, options.stdout, options.stderr);
  const hasLeftovers = merged && existsSync(`${name}.out.1`);
  const needsPegasus = options.pegasus || isPerTask || options.jobstateLog || options.resourceLog || hasLeftovers;
  const pegasus = needsPegasus
    ? (await import("./pegasus/parts.ts")).pegasusParts({
      ...options,
      name,
      verbosity,
      workflow,
      merged,
      meters,
      writes,
    })
    : undefined;
  const display = pegasus?.log ??
    plainDisplay({
      screen: await openScreen(source.kind === "flow"),
      workflow,
      verbosity,
      isElastic: options.elastic,
      showsProgress: options.progress && !workflow.usesTerminal,
    });
  const outputs: Outputs = { merged, recordOf: pegasus?.recordOf, beforeWrite: display.beforeOutput?.bind(display) };
  return {
    listeners: [...pegasus?.listeners ?? [], ...display.listeners],
    outputs,
    warn: (text) => display.warn(text),
    begin(isResumed) {
      if (!isResumed) merged?.clear();
      pegasus?.begin();
      if (!options.pegasus) workflow.warnings?.forEach((text) => display.warn(text));
    },
  };
}
