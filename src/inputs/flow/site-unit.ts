// A unit with functions in it, inside its job: drover reads the unit from a folder, and leaves the result there.
import { spawnSync } from "node:child_process";
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import process from "node:process";
import { pack, unpack } from "msgpackr/pack";
import { causeOf, DroverError, trying } from "../../base/errors.ts";
import { printError } from "../../base/print.ts";
import { callTask } from "../../runners/function/call.ts";
import type { TaskName } from "../../runners/function/tasks.ts";
import { callOf, runsModule, runSteps, type StepRunner } from "./steps.ts";
import type { Step } from "./unit.ts";

/** A parcel is that folder. These are the names in it, and modules keep their absolute paths under `code`. */
export const Parcel = { order: "order", result: "result", code: "code" } as const;

export interface UnitOrder {
  readonly steps: readonly Step[];
  readonly cpus: number;
}

/** The value, or why there is none. */
export type UnitResult = Uint8Array | string;

function stepRunner(parcel: string, cpus: number): StepRunner {
  const asAtHome = (text: string): string =>
    text.replaceAll(`${process.cwd()}/${parcel}/${Parcel.code}`, "").replaceAll(`${parcel}/${Parcel.code}`, "");
  return {
    async call(step, earlier): Promise<Uint8Array> {
      const [path, digest, name] = step.action as TaskName;
      const action: TaskName = [trying(`read ${path}`, () => realpathSync(path)), digest, name];
      const returned = await callTask(callOf({ ...step, action }, earlier, process.cwd(), cpus, step.env), () => {});
      if (returned instanceof Uint8Array) return returned;
      printError(`${asAtHome(returned.text)}\n`);
      throw new DroverError(asAtHome(returned.summary));
    },
    async command(step, argv): Promise<void> {
      if (runsModule(step)) return await (await import("./site-module.ts")).runModule(step, argv, cpus);
      const [program, ...args] = argv;
      const { error, status, signal } = spawnSync(program!, args, {
        stdio: "inherit",
        env: { ...process.env, ...step.env },
      });
      if (error) throw new DroverError(`cannot run ${program}: ${causeOf(error)}`);
      if (status !== 0) throw new DroverError(`exit code ${status ?? 128 + constants.signals[signal!]}`);
    },
  };
}

export async function runParcel(parcel: string): Promise<void> {
  const { steps, cpus }: UnitOrder = unpack(readFileSync(`${parcel}/${Parcel.order}`));
  const result: UnitResult = await runSteps({ steps, folder: "." }, stepRunner(parcel, cpus)).catch(causeOf);
  trying("write the node's value", () => writeFileSync(`${parcel}/${Parcel.result}`, pack(result)));
  process.exitCode = typeof result === "string" ? 1 : 0;
}
