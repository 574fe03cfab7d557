// `drover run` and `drover check` for a TypeScript file.
import { realpathSync, statSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { describeSourceError, makeMainIfProgram } from "../../ffi/threads.ts";
import { provideLibrary } from "../api/provide.ts";
import { DroverError, ExitCode, Refusal, trying } from "../base/errors.ts";
import { ending } from "../base/internal.ts";
import { printLine, printMessage } from "../base/print.ts";
import { counted } from "../base/units.ts";
import { someOf } from "../base/wording.ts";
import { FlowFrontEnd, type FlowOptions } from "../inputs/flow/front-end.ts";
import { FlowNode } from "../inputs/flow/node.ts";
import { explainBodyError } from "../inputs/flow/session.ts";
import type { Body } from "../inputs/flow/types.ts";
import { bodies, commandLine, usage } from "../api/workflow.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import type { RunOptions } from "../engine/run/options.ts";
import { execute } from "./execute.ts";

export type FlowFlags = Partial<
  Pick<FlowOptions, "name" | "mode" | "resources" | "rescue" | "tries" | "timeout" | "elastic"> & { dryRun: boolean }
>;

function notExported(path: string): Refusal {
  return new Refusal(`${path} has no workflow as its default export; write: export default workflow("name", (g) => …)`);
}

/** Undefined if the module has no default export. */
async function importBody(path: string, args: readonly string[], mayRun: boolean): Promise<Body<unknown> | undefined> {
  const file = trying(`read ${path}`, () => realpathSync(path), Refusal);
  if (!statSync(file).isFile()) throw new Refusal(`cannot read ${path}: it is not a file`);
  provideLibrary();
  if (mayRun) makeMainIfProgram(file);
  // As under any other runtime.
  process.argv = [process.argv[0]!, file, ...args];
  let exported: unknown;
  try {
    exported = (await import(pathToFileURL(file).href)).default;
  } catch (error) {
    const inSource = describeSourceError(error)?.replace(`${process.cwd()}/`, "");
    const exitCode = error instanceof DroverError ? error.exitCode : usage.isRun ? ExitCode.failed : ExitCode.refused;
    throw new DroverError(inSource ?? explainBodyError(error), exitCode);
  }
  if (exported !== undefined && !bodies.has(exported as object)) throw notExported(path);
  return bodies.get(exported as object);
}

/** For the commands that only look at a workflow. */
export async function flowFrontEnd(path: string, args: readonly string[], flags: FlowFlags): Promise<FlowFrontEnd> {
  const body = await importBody(path, args, false);
  if (!body) throw notExported(path);
  return new FlowFrontEnd(body, { ...flags, name: flags.name ?? path, path, args });
}

async function printPlan(body: Body<unknown>, name: string, args: readonly string[]): Promise<void> {
  const [{ planNodes }, { printable }] = [
    await import("../api/run-in-program.ts"),
    await import("../base/table.ts"),
  ];
  const { nodes, awaited } = await planNodes(body, { name, args });
  const lines = nodes.map(({ id, action, parents, note }) =>
    printable(
      `${id}${action && `: ${action}`}${parents.length > 0 ? `  <- ${someOf(parents)}` : ""}${
        note ? `  # ${note}` : ""
      }`,
    )
  );
  if (lines.length > 0) printLine(lines.join("\n"));
  const end = awaited.length > 0 ? `, up to where the workflow awaits ${someOf(awaited)}` : "";
  printMessage(`${counted(nodes.length, "node")}${end}; nothing was run`);
}

function asJson(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (this[key] instanceof FlowNode) {
    throw new DroverError(`it holds node ${value}; await that, or gather nodes with g.all`);
  }
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  return ArrayBuffer.isView(value) ? Array.from(value as Uint8Array) : value;
}

function printResult(value: unknown): void {
  if (value === undefined || (Array.isArray(value) && value.length > 0 && value.every((item) => item === undefined))) {
    return;
  }
  const text = typeof value === "object"
    ? trying("print the result", () => JSON.stringify(value, asJson))
    : String(value);
  printLine(text.replace(/\n$/, ""));
}

/** `beforeExit` cannot be awaited: it never comes while the main module waits. */
function leaveToProgram(path: string): void {
  ending.isLeftToProgram = true;
  process.once("beforeExit", () => {
    if (!usage.isDefined || usage.isRun) return;
    printMessage(notExported(path).message);
    process.exitCode = ExitCode.refused;
  });
}

/** A file with no default export is a program, which may use the library as it likes. */
export async function runFlowFile(path: string, args: string[], flags: FlowFlags, options: RunOptions): Promise<void> {
  const mayRun = flags.mode !== "plan" && !flags.dryRun;
  commandLine.elastic = flags.elastic;
  const body = await importBody(path, args, mayRun);
  if (!body && !mayRun) throw notExported(path);
  if (!body) return leaveToProgram(path);
  if (flags.mode === "plan") return detectLauncher()?.rank ? undefined : await printPlan(body, path, args);
  const flowOptions = { ...flags, name: flags.name ?? path, path, args };
  if (flags.dryRun) {
    // Where the nodes would run does not decide which would, and no site is to be contacted.
    const frontEnd = new FlowFrontEnd(body, { ...flowOptions, mode: undefined, resources: undefined });
    return await (await import("./dry-run.ts")).printDryRun(frontEnd, options);
  }
  const frontEnd = new FlowFrontEnd(body, flowOptions);
  await execute(frontEnd, options, path).finally(() => frontEnd.close());
  const outcome = frontEnd.session?.outcome;
  if (outcome && "value" in outcome) printResult(outcome.value);
  else if (outcome && !process.exitCode) throw new DroverError(explainBodyError(outcome.error));
}
