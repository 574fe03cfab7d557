// Asks another program a short question.
import process from "node:process";
import { causeOf, errorCode } from "../base/errors.ts";
import type { Environment } from "./system.ts";

const TIMEOUT_SECONDS = 10;

export interface ProgramAnswer {
  /** Its stdout, followed by its stderr. */
  readonly output: string;
  /** A clause that says why the output cannot be trusted, as in "squeue gave no answer within 10s". */
  readonly problem?: string;
}

export function askProgram(program: string, args: string[], env: Environment): ProgramAnswer {
  // Loaded here, so that a run that asks nothing does not pay for it.
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { stdout, stderr, status, error } = spawnSync(program, args, {
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_SECONDS * 1000,
    killSignal: "SIGKILL",
    maxBuffer: 64 << 20,
  });
  const output = `${stdout ?? ""}\n${stderr ?? ""}`;
  if (errorCode(error) === "ETIMEDOUT") {
    return { output, problem: `${program} gave no answer within ${TIMEOUT_SECONDS}s` };
  }
  if (error) return { output, problem: `${program} cannot be run (${causeOf(error)})` };
  if (status === 0) return { output };
  return { output, problem: `${program} failed (${stderr.trim().split("\n").at(-1) || `exit code ${status}`})` };
}
