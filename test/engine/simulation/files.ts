// What tasks write, and what the files must hold as a result. Nothing here uses the code that it judges.
import { Buffer } from "node:buffer";
import type { SimulatedDisk } from "./disk.ts";
import { type Scenario, TARGETS } from "./scenario.ts";

export const WORKFLOW = "/work/w.dag";
export const STDOUT = "/work/tasks.out";

/** A block names itself, so that it can be found among others. */
function blockOf(name: string, bytes: number): Buffer {
  const block = Buffer.alloc(bytes, ".");
  block.write(`<${name}>`);
  block.write(`</${name}>`, bytes - name.length - 3);
  return block;
}

function occurrences(file: Buffer, block: Buffer): number {
  const tag = block.subarray(0, block.indexOf(">") + 1);
  let count = 0;
  for (let at = file.indexOf(tag); at >= 0; at = file.indexOf(tag, at + 1)) {
    if (file.subarray(at, at + block.length).equals(block)) count++;
  }
  return count;
}

export class Files {
  /** The versions of each task's data that a successful attempt has produced. */
  private readonly versions: Set<number>[];
  private readonly foreignLines: { target: string; line: string }[] = [];

  constructor(private readonly scenario: Scenario, private readonly disk: SimulatedDisk) {
    this.versions = scenario.tasks.map(() => new Set());
  }

  stdoutOf(task: number, isSuccess: boolean): Buffer | undefined {
    const { id, stdoutBytes } = this.scenario.tasks[task]!;
    return stdoutBytes > 0 ? blockOf(`${id} ${isSuccess ? "ok" : "bad"}`, stdoutBytes) : undefined;
  }

  /** What an attempt forwards. A failed one forwards bytes too, which must land nowhere. */
  produce(task: number, attempt: number, isSuccess: boolean): { target: string; block: Buffer }[] {
    const version = !isSuccess ? -1 : this.scenario.variesData ? attempt : 0;
    if (isSuccess) this.versions[task]!.add(version);
    return this.blocksOf(task, version);
  }

  addForeignLine(target: string): void {
    const line = `foreign line ${this.foreignLines.length}\n`;
    this.foreignLines.push({ target, line });
    this.disk.appendForeign(target, line);
  }

  /** The tasks in the rescue file. A last line without its line feed counts, unless it may be the start of another. */
  listedDone(): Set<number> {
    const lines = this.disk.read(`${WORKFLOW}.rescue`).toString().matchAll(/(?<=^|\n)DONE t(\d+)(\n|$)/g);
    const isWhole = ([, task, end]: RegExpExecArray): boolean =>
      end !== "" || task === "0" || 10 * Number(task) >= this.scenario.tasks.length;
    return new Set(lines.filter(isWhole).map(([, task]) => Number(task)));
  }

  /** How often the task's data stands whole in its targets; undefined if it has none, and NaN if only some does. */
  copiesOf(task: number): number | undefined {
    if (this.scenario.tasks[task]!.forwards.length === 0) return undefined;
    let copies = 0;
    for (const version of this.versions[task]!) {
      const counts = this.blocksOf(task, version).map(({ target, block }) =>
        occurrences(this.disk.read(target), block)
      );
      copies += counts.every((count) => count === counts[0]) ? counts[0]! : NaN;
    }
    return copies;
  }

  /** Must hold whenever the job ends, however it does. Returns what is wrong. */
  faultOfDoneTask(task: number): string | undefined {
    const { id, isJoin } = this.scenario.tasks[task]!;
    if (!isJoin && this.versions[task]!.size === 0) return `${id} is recorded as done but never succeeded`;
    const copies = this.copiesOf(task) ?? 1;
    if (copies !== 1) return `${id} is recorded as done, but its forwarded data is there ${copies || 0} times`;
    const stdout = this.stdoutOf(task, true);
    if (stdout && occurrences(this.disk.read(STDOUT), stdout) === 0) return `${id} is done, but its output is missing`;
  }

  /** Once nothing is left to run, the targets hold the done tasks' data and what others wrote, and no more. */
  faultOfTargets(done: ReadonlySet<number>): string | undefined {
    const lost = this.foreignLines.find(({ target, line }) => !this.disk.read(target).includes(line));
    if (lost) return `bytes that drover did not write were cut from ${lost.target}`;
    // A torn block that another writer has appended to cannot be taken back.
    if (this.foreignLines.length > 0) return undefined;
    const forwards = [...done].flatMap((task) => this.scenario.tasks[task]!.forwards);
    for (const path of TARGETS) {
      const expected = forwards.reduce((sum, { target, bytes }) => sum + (target === path ? bytes : 0), 0);
      const { length } = this.disk.read(path);
      if (length !== expected) return `${path} has ${length} bytes where the forwarded data makes ${expected}`;
    }
  }

  private blocksOf(task: number, version: number): { target: string; block: Buffer }[] {
    const { id, forwards } = this.scenario.tasks[task]!;
    return forwards.map(({ target, bytes }, at) => ({ target, block: blockOf(`${id} ${at} v${version}`, bytes) }));
  }
}
