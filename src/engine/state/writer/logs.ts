// The files that a run appends records to: its state, and text logs.
import { causeOf, DroverError, trying } from "../../../base/errors.ts";
import { type FileContext, FollowedFile, StateFile } from "./named-file.ts";
import type { LogKind } from "./requests.ts";

export class Log {
  private file: FollowedFile | StateFile | undefined;
  private isDirty = false;

  /** Throws if the file cannot be opened. */
  constructor(readonly path: string, private readonly kind: LogKind, private readonly context: FileContext) {
    const isState = kind === "state" || kind === "values";
    this.guarded(() => {
      this.file = isState ? new StateFile(path, context, kind === "values") : new FollowedFile(path, context);
    });
  }

  /** Throws on the first failure and does nothing after it, so that no record follows a torn one. */
  append(bytes: Uint8Array | string): void {
    this.isDirty = true;
    this.guarded(() => this.file?.append(bytes));
  }

  /** For a caller that goes on to rely on what it appends. */
  assertWritable(): void {
    if (!this.file) throw new DroverError(`cannot write ${this.path} any more`);
  }

  sync(): void {
    this.assertWritable();
    this.isDirty = false;
    this.guarded(() => this.file!.sync());
  }

  syncIfChanged(): void {
    if (this.isDirty && this.file && this.kind !== "optional") this.sync();
  }

  checkName(): void {
    this.guarded(() => this.file instanceof StateFile && this.file.check(false));
  }

  close(): void {
    this.guarded(() => this.file?.close());
    this.file = undefined;
  }

  private guarded(action: () => void): void {
    try {
      trying(`write ${this.path === "/dev/stdout" ? "to stdout" : this.path}`, action);
    } catch (error) {
      this.file = undefined;
      if (this.kind !== "optional") throw error;
      this.context.warn(`${causeOf(error)}; going on without it`);
    }
  }
}
