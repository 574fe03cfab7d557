// The files that the tasks' stdout and stderr are written to.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import process from "node:process";
import { causeOf, trying } from "../../../base/errors.ts";
import type { AppendFile } from "../disk.ts";
import { type FileContext, FollowedFile } from "./named-file.ts";
import type { OutputSettings, StreamName } from "./requests.ts";

/** A file name has 255 bytes at most, and `.out.NNN` needs some of them. */
const LONGEST_STEM_BYTES = 247;
const KEPT_CHARACTERS = 50;
const DIGEST_DIGITS = 12;

/** Fails the attempt and not the run. */
export class NoDestination extends Error {}

export interface Destinations {
  /** Throws NoDestination if the attempt needs files of its own and they cannot be made. */
  begin(id: string): void;
  /** Undefined after NoDestination. */
  fileFor(stream: StreamName): AppendFile | undefined;
  end(): void;
  close(): void;
}

/** An id that cannot be a file's name gives its start, with `_` for `/`, and a digest that keeps it apart from others. */
function fileStemOf(id: string): string {
  if (!id.includes("/") && Buffer.byteLength(id) <= LONGEST_STEM_BYTES) return id;
  const digest = process.getBuiltinModule("node:crypto").hash("sha256", id, "hex").slice(0, DIGEST_DIGITS);
  return `${Array.from(id.replaceAll("/", "_")).slice(0, KEPT_CHARACTERS).join("")}-${digest}`;
}

/** ID.out.NNN and ID.err.NNN. NNN is the lowest number not yet taken, so it carries on across retries and runs. */
function perAttempt(folder: string, { disk, close }: FileContext): Destinations {
  const files = new Map<StreamName, AppendFile>();
  const end = (): void => {
    const open = [...files.values()];
    files.clear();
    open.forEach(close);
  };
  return {
    begin(id): void {
      const stem = join(folder, "/") + fileStemOf(id);
      let number = 0;
      const pathOf = (ending: string): string => `${stem}.${ending}.${String(number).padStart(3, "0")}`;
      let path = "";
      try {
        while (disk.identityOf(path = pathOf("out"))) number++;
        files.set("stdout", disk.openToAppend(path));
        files.set("stderr", disk.openToAppend(path = pathOf("err")));
        files.get("stderr")!.truncate(0);
      } catch (error) {
        throw new NoDestination(`cannot create ${join(path)}: ${causeOf(error)}`);
      }
    },
    fileFor: (stream) => files.get(stream),
    end,
    close: end,
  };
}

function merged(paths: Readonly<Record<StreamName, string>>, context: FileContext, readBackPath: string): Destinations {
  const open = (path: string): FollowedFile =>
    trying(`write ${path}`, () => new FollowedFile(path, context, path === readBackPath));
  const stdout = open(paths.stdout);
  const files = { stdout, stderr: paths.stderr === paths.stdout ? stdout : open(paths.stderr) };
  return {
    begin(): void {},
    fileFor: (stream) => trying(`write to ${paths[stream]}`, () => files[stream].current()),
    end(): void {},
    close: () => new Set(Object.values(files)).forEach((file) => file.close()),
  };
}

/** `readBackPath` is the file that `--keep-order` reads the output from again. */
export function openDestinations(settings: OutputSettings, context: FileContext, readBackPath: string): Destinations {
  return "folder" in settings ? perAttempt(settings.folder, context) : merged(settings, context, readBackPath);
}
