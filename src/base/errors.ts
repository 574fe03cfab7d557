// The failures that users are meant to see. The command line prints their messages and never their stacks.
import { Buffer } from "node:buffer";
import { errnoText } from "../../ffi/errno.ts";

export const ExitCode = { ok: 0, failed: 1, refused: 2, stopped: 75 } as const;

/** Something went wrong that is not a defect in drover. */
export class DroverError extends Error {
  constructor(message: string, readonly exitCode: number = ExitCode.failed) {
    super(message);
  }
}

/** The command line or an input file was not accepted, and nothing was run. */
export class Refusal extends DroverError {
  constructor(message: string) {
    super(message, ExitCode.refused);
  }
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** The cause alone, without the system call and path that the runtime puts around it. */
export function causeOf(error: unknown): string {
  const errno = (error as NodeJS.ErrnoException | undefined)?.errno;
  if (typeof errno === "number") return errnoText(errno);
  return error instanceof Error ? error.message : String(error);
}

/** Runs `action`, and reports a failure as "cannot WHAT: cause". */
export function trying<T>(what: string, action: () => T, Kind: new (message: string) => DroverError = DroverError): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof DroverError ? error : new Kind(`cannot ${what}: ${causeOf(error)}`);
  }
}

/** The bytes are shown as `ls -b` shows them in the C locale. */
export function notUtf8(what: string, bytes: Uint8Array, advice: string): Refusal {
  const shown = Buffer.from(bytes).toString("latin1").replace(
    /[^ -~]/g,
    (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return new Refusal(`${what} is not UTF-8: ${shown}; ${advice}`);
}

/** Says what a refusal is about, as in "--cpus: 'x' is not a number". Any other error is returned as it is. */
export function withContext(context: string, error: unknown): unknown {
  return error instanceof Refusal ? new Refusal(`${context}: ${error.message}`) : error;
}
