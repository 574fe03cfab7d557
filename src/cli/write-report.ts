// The work of `drover report` and `drover graph`.
import { closeSync, openSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import { Refusal, trying } from "../base/errors.ts";
import { forStdout, printMessage, printWarning, writeAll } from "../base/print.ts";
import { isSameFile } from "../views/display/screen.ts";
import { show } from "../views/display/view.ts";
import { History } from "../views/history/history.ts";
import { hasStarted } from "../views/history/job-facts.ts";
import { describeRunState } from "../views/history/phrases.ts";
import { describeJob } from "../views/status/job.ts";
import { Snapshot } from "../views/history/snapshot.ts";
import { renderPage } from "../views/report/page/page.ts";
import { analyse } from "../views/report/analysis.ts";
import { writeDot } from "../views/report/dot.ts";
import { analysisJson, type Write, writeCsv, writeTrace } from "../views/report/exports.ts";
import { refuseArguments } from "./inputs.ts";
import type { SubjectOptions } from "./subject.ts";
import { findSubject } from "./target.ts";

export type ReportFlags = SubjectOptions & { output?: string; format?: "html" | "trace" | "csv"; json?: boolean };
export type GraphFlags = SubjectOptions & { output?: string; fold?: boolean; format?: SubjectOptions["inputFormat"] };

const BUFFER_CHARACTERS = 1 << 16;

const WRITERS = {
  html: (history: History, write: Write): void => write(renderPage(analyse(history))),
  json: (history: History, write: Write): void => write(`${JSON.stringify(analysisJson(analyse(history)), null, 2)}\n`),
  trace: writeTrace,
  csv: writeCsv,
};

function refuseOwnFile(output: string, { subject: { name, paths }, lastRun }: History): void {
  const [target, ...own] = [output, name, lastRun?.source.path ?? name, paths.journal, paths.rescue]
    .map((path) => trying(`write ${output}`, () => statSync(path, { throwIfNoEntry: false }), Refusal));
  if (target && own.some((file) => file && isSameFile(file, target))) {
    throw new Refusal(`${output} is one of the run's own files; give --output another name`);
  }
}

function writeTo(output: string | undefined, history: History, produce: (write: Write) => void): void {
  history.notes.forEach(printWarning);
  const isFile = output !== undefined && output !== "-";
  if (isFile) refuseOwnFile(output, history);
  const what = `write ${output}`;
  const fd = isFile ? trying(what, () => openSync(output, "w"), Refusal) : 1;
  let pending = "";
  const flush = (): void => {
    if (isFile) trying(what, () => writeAll(fd, pending));
    else show(forStdout(pending));
    pending = "";
  };
  produce((text) => void ((pending += text).length >= BUFFER_CHARACTERS && flush()));
  flush();
  if (isFile) trying(what, () => closeSync(fd));
}

export async function writeReport(file: string | undefined, flags: ReportFlags): Promise<void> {
  const history = await History.read(await findSubject(file, flags));
  const { name, paths, job } = history.subject;
  if (job && (job.spec.workflow ? history.runs.length === 0 : !hasStarted(job, undefined))) {
    const story = [`${name}: ${describeRunState(new Snapshot(history))}`, describeJob(job), ...history.notes];
    throw new Refusal(`there is nothing to report yet\n${story.join("\n")}`);
  }
  if (history.runs.length === 0) throw new Refusal(`${name} has not been run: there is no run in ${paths.journal}`);
  const implied = /\.csv$/i.test(flags.output ?? "") ? "csv" : /\.json$/i.test(flags.output ?? "") ? "trace" : "html";
  const format = flags.json ? "json" : flags.format ?? implied;
  // Nobody wants to read these two in a terminal.
  const usual = isatty(1) ? { html: `${name}.html`, trace: `${name}.trace.json` }[format as string] : undefined;
  writeTo(flags.output ?? usual, history, (write) => WRITERS[format](history, write));
  if (flags.output === undefined && usual) printMessage(`wrote ${usual}`);
}

export async function writeGraph(file: string | undefined, args: string[], flags: GraphFlags): Promise<void> {
  refuseArguments("graph", file ?? "", args, flags.format);
  const history = await History.read(
    await findSubject(file, { ...flags, inputFormat: flags.format, runsScripts: true, args }),
  );
  const snapshot = new Snapshot(history);
  writeTo(flags.output, history, (write) => writeDot(snapshot, flags.fold, write));
}
