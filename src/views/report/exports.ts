// A run's data for other programs: a row per attempt, a trace, and the analysis as JSON.
import { stringify } from "csv-stringify/sync";
import type { History } from "../history/history.ts";
import { ATTEMPT_FIELDS, attemptFields } from "../history/attempt-fields.ts";
import { hostNameOf, programName } from "../history/runs.ts";
import { advise } from "./advice/advice.ts";
import { hintText } from "./advice/hint.ts";
import type { Analysis } from "./analysis.ts";

export type Write = (text: string) => void;

const ROWS_PER_BATCH = 1000;
const MICROSECONDS = 1e6;

export function writeCsv(history: History, write: Write): void {
  // A spreadsheet would run an id such as =1+1.
  const flush = (): void => write(stringify(rows.splice(0), { escape_formulas: true }));
  const rows: unknown[][] = [[...ATTEMPT_FIELDS]];
  history.eachAttempt((attempt, _, run) => {
    const fields = attemptFields(history, attempt, run);
    if (rows.push(ATTEMPT_FIELDS.map((name) => fields[name])) === ROWS_PER_BATCH) flush();
  });
  flush();
}

/** Chrome's trace event format, which Perfetto opens: a process for each host and a thread for each slot. */
export function writeTrace(history: History, write: Write): void {
  const origin = history.runs[0]!.start;
  const hosts = new Map<string, { pid: number; threads: Map<number, number> }>();
  let [separator, threadCount] = ["", 0];
  const emit = (event: object): void => {
    write(`${separator}\n${JSON.stringify(event)}`);
    separator = ",";
  };
  const microseconds = (time: number): number => Math.max(0, Math.round((time - origin) * MICROSECONDS));
  write('{"displayTimeUnit":"ms","traceEvents":[');
  history.eachAttempt((attempt, _, run) => {
    if (attempt.host < 0) return;
    const { id, program, slot, start, seconds, outcome, number, cpus } = attempt;
    const name = hostNameOf(run, attempt);
    if (!hosts.has(name)) {
      hosts.set(name, { pid: hosts.size + 1, threads: new Map() });
      emit({ ph: "M", name: "process_name", pid: hosts.size, args: { name } });
    }
    const { pid, threads } = hosts.get(name)!;
    if (!threads.has(slot)) {
      threads.set(slot, ++threadCount);
      emit({ ph: "M", name: "thread_name", pid, tid: threadCount, args: { name: `slot ${slot}` } });
    }
    const ts = microseconds(start);
    const [dur, args] = [microseconds(start + seconds) - ts, { outcome, run: run.index + 1, attempt: number, cpus }];
    emit({ ph: "X", name: id, cat: programName(program), pid, tid: threads.get(slot), ts, dur, args });
  });
  write("\n]}\n");
}

export function analysisJson(analysis: Analysis): object {
  const { history, snapshot, axis, allocated, busy, wasted, idle, criticalPath, criticalSeconds } = analysis;
  return {
    name: history.subject.name,
    state: snapshot.runState,
    ...snapshot.counts,
    runs: history.runs.length,
    seconds: axis.span,
    utilization: Math.min(1, busy / allocated || 0),
    coreSeconds: { allocated, busy, wasted, idle: idle.coreSeconds },
    criticalPath: { seconds: criticalSeconds, tasks: criticalPath.map(({ task }) => history.graph.id(task)) },
    programs: analysis.programs.map((program) => {
      const { name, attempts, done, failures, coreSeconds, cpus, memory, cpusUsed = null, peakMemory = null } = program;
      const seconds = program.durations() ?? null;
      return { name, attempts, done, failures, coreSeconds, seconds, cpus, cpusUsed, memory, peakMemory };
    }),
    advice: advise(analysis).map(hintText),
  };
}
