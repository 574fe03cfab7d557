// The library's copies into and out of a folder on a site. Folders are copied whole, and missing ones are made.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { isAbsolute, join, posix } from "node:path";
import process from "node:process";
import { DroverError, Refusal } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { runOrThrow } from "../session.ts";
import { type Site, sitePath } from "../site.ts";
import { download, globWords, upload } from "../transfer.ts";
import { randomName } from "./ids.ts";
import type { Transfer } from "./record.ts";
import { isFolder, listFolder, onDisk } from "../../base/file-names.ts";
import { copyAll, findPairs, removeTree } from "../../system/copy.ts";
import { makePrivateFolder, storePath } from "./store.ts";

/** A folder on a site, and the home there. */
export interface Place {
  readonly site: Site;
  readonly home: string;
  readonly folder: string;
}

const STREAMS = new Map([["STDOUT", "stdout"], ["STDERR", "stderr"]]);

export function asTransfers(entries: readonly (string | Transfer)[] = []): Transfer[] {
  return entries.map((entry) => typeof entry === "string" ? { from: entry } : entry);
}

export function withinFolder(path: string): string {
  if (!isAbsolute(path) && !path.split("/").includes("..")) return path;
  throw new Refusal(`'${path}' must lie within the job's working folder`);
}

function goesIntoFolder({ from, to }: Transfer): boolean {
  return to === undefined || /(^|\/)\.?$/.test(to) || /[*?]/.test(from);
}

function toUnixLines(path: string): void {
  if (isFolder(path)) listFolder(path).forEach((name) => toUnixLines(join(path, name)));
  else writeFileSync(onDisk(path), readFileSync(onDisk(path), "latin1").replaceAll("\r\n", "\n"), "latin1");
}

/** Both folders are on this machine. Gives the sources. */
async function copyHere(transfer: Transfer, fromFolder: string, toFolder: string): Promise<string[]> {
  const { from, to = ".", text, optional } = transfer;
  const pairs = findPairs(
    { from, to: goesIntoFolder(transfer) ? `${to || "."}/` : to, isGlob: true },
    fromFolder,
    toFolder,
  );
  if (!pairs && !optional) throw new DroverError(`cannot copy ${from}: there is no such file`);
  await copyAll(pairs ?? []);
  if (text) pairs?.forEach((pair) => toUnixLines(pair.to));
  return pairs?.map((pair) => pair.from) ?? [];
}

/** Copies the local inputs into `folder`. Gives the files that are to be deleted once the copies are safe. */
export async function gatherInputs(inputs: readonly Transfer[], folder: string): Promise<string[]> {
  let moved: string[] = [];
  for (const input of inputs.filter(({ remote }) => !remote)) {
    const sources = await copyHere({ ...input, to: input.to && withinFolder(input.to) }, process.cwd(), folder);
    if (input.move) moved = moved.concat(sources);
  }
  return moved;
}

export function finishMoves({ resource }: Site, sources: readonly string[]): void {
  if (resource.session.localRemove) sources.forEach((path) => rmSync(onDisk(path), { recursive: true, force: true }));
}

/** Shell text for a copy that stays on the site. It may be run twice: a move that was made already is no fault. */
function copyOnSite(transfer: Transfer, from: string, to: string): string {
  const [folder, name] = goesIntoFolder(transfer)
    ? [to, '"${source##*/}"']
    : [posix.dirname(to), shellQuote(posix.basename(to))];
  const convert = transfer.text ? ` && find "$target" -type f -exec sed -i 's/\\r$//' {} +` : "";
  return `found=${transfer.optional ? "yes" : ""}
for source in ${globWords(from)}; do
  target=${shellQuote(folder)}/${name}
  if [ -e "$source" ]; then
    mkdir -p ${shellQuote(folder)} && ${transfer.move ? "mv -fT" : "cp -RLT"} "$source" "$target"${convert} || exit
    found=yes
  ${transfer.move ? 'elif [ -e "$target" ]; then found=yes\n  ' : ""}fi
done
[ "$found" ] || { printf '%s\\n' ${shellQuote(`${transfer.from}: there is no such file`)} >&2; exit 1; }`;
}

/** Shell text, to be run in the working folder, for the inputs that are on the site already. */
export function remoteInputScript(inputs: readonly Transfer[], { site, home }: Omit<Place, "folder">): string {
  return inputs.filter(({ remote }) => remote)
    .map((input) => copyOnSite(input, sitePath(site.resource, home, input.from), `./${withinFolder(input.to ?? "")}`))
    .join("\n");
}

async function withSpareFolder(action: (folder: string) => Promise<void>): Promise<void> {
  const folder = makePrivateFolder(storePath("drafts", randomName(12)));
  await action(folder).finally(() => removeTree(folder));
}

export function putFiles(inputs: readonly Transfer[], place: Place): Promise<void> {
  const { site, folder } = place, script = remoteInputScript(inputs, place);
  return withSpareFolder(async (spare) => {
    const moved = await gatherInputs(inputs, spare);
    await upload(site.session, spare, folder);
    finishMoves(site, moved);
    if (script) await runOrThrow(site.session, "copy on the site", `cd ${shellQuote(folder)} || exit\n${script}`);
  });
}

/** One by one and in order. `streams` is the folder on the site that holds STDOUT and STDERR. */
export async function getFiles(
  outputs: readonly Transfer[],
  place: Place,
  into: string,
  streams?: string,
): Promise<void> {
  const { site: { session, resource }, home } = place;
  for (const entry of outputs) {
    const stream = streams && STREAMS.get(entry.from), folder = stream ? streams : place.folder;
    const output = { ...entry, from: stream || withinFolder(entry.from) };
    const onSite = (script: string): Promise<string> =>
      runOrThrow(session, `copy ${entry.from}`, `cd ${shellQuote(folder)} || exit\n${script}`);
    if (output.remote) await onSite(copyOnSite(output, `./${output.from}`, sitePath(resource, home, output.to ?? ".")));
    else {
      await withSpareFolder(async (spare) => {
        const [complaint] = await download(session, folder, [output.from], spare);
        if (complaint && (output.move || !output.optional)) {
          throw new DroverError(`cannot copy ${entry.from}: ${complaint}`);
        }
        const sources = (await copyHere(output, spare, into)).map((path) => shellQuote(`.${path.slice(spare.length)}`));
        if (output.move && sources.length > 0) await onSite(`rm -rf ${sources.join(" ")}`);
      });
    }
  }
}
