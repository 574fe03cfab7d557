// Why a process could not be started, and whether trying again can help.
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { causeOf, DroverError } from "../../base/errors.ts";
import { absolutePath } from "../../base/working-folder.ts";

const { E2BIG, EAGAIN, EMFILE, ENAMETOOLONG, ENFILE, ENOENT, ENOEXEC, ETXTBSY } = constants.errno;

const HINTS: Record<number, string> = {
  [E2BIG]: "the kernel limits one argument to 128 KiB, and all together to a quarter of the stack limit",
  [ENOEXEC]: "a script needs a #! line",
  [EAGAIN]: "too many processes; see ulimit -u",
  [EMFILE]: "raise ulimit -n or use fewer slots",
};

function errnoOf(error: unknown): number {
  return Math.abs((error as { errno?: number }).errno ?? 0);
}

export function explainStartFailure(error: unknown): string {
  const hint = HINTS[errnoOf(error)];
  return hint ? `${causeOf(error)} (${hint})` : causeOf(error);
}

/**
 * The fault is in the command's own text. A program that is missing, not executable or of the wrong format is not such
 * a case: another host may have a good copy, or another kind of CPU.
 */
export function isPermanentFailure(error: unknown): boolean {
  return [E2BIG, ENAMETOOLONG].includes(errnoOf(error));
}

/** No process or descriptor is left, until some other task ends. */
export function isShortage(error: unknown): boolean {
  return [EAGAIN, EMFILE, ENFILE].includes(errnoOf(error));
}

export function isBusyFile(error: unknown): boolean {
  return errnoOf(error) === ETXTBSY;
}

/** The kernel says "no such file" of a missing folder and a missing interpreter too. */
export function explainMissing(error: unknown, program: string, cwd: string | undefined): unknown {
  if (errnoOf(error) !== ENOENT) return error;
  if (cwd !== undefined && !existsSync(cwd)) return new DroverError(`its working folder ${cwd} does not exist`);
  if (program.includes("/") && !existsSync(absolutePath(cwd ?? ".", program))) return error;
  return new DroverError(`${causeOf(error)} (its interpreter is missing, or its #! line ends in CRLF)`);
}
