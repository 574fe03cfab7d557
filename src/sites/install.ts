// Gives a site its own copy of drover, once for each build.
import { createHash } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { machine } from "node:os";
import { runtime } from "../../ffi/runtime.ts";
import { DroverError } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { isRemote, type Resource } from "./resource.ts";
import { runOrThrow } from "./session.ts";
import { jobsRoot, type Site } from "./site.ts";

/** The command that starts drover on the site, once `installDrover` has run. */
export async function droverCommand(resource: Resource, home: string): Promise<string[]> {
  const self = runtime.selfCommand();
  if (!isRemote(resource)) return self;
  if (self.length > 1) throw new DroverError("only the compiled drover file can be copied to a site");
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(self[0]!, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return [`${jobsRoot(resource, home)}/bin/${hash.digest("hex").slice(0, 16)}/drover`];
}

export async function installDrover({ resource, session }: Site, home: string): Promise<string[]> {
  const command = await droverCommand(resource, home);
  if (!isRemote(resource)) return command;
  const what = `copy drover to ${resource.name}`, path = shellQuote(command[0]!), [source] = runtime.selfCommand();
  const found = (await runOrThrow(session, what, `if [ ! -x ${path} ]; then uname -sm; fi`)).trim();
  if (found === "") return command;
  if (found !== `Linux ${machine()}`) throw new DroverError(`cannot ${what}: it runs ${found}, not Linux ${machine()}`);
  const script = `umask 077; part=${path}.$$; mkdir -p "\${part%/*}" && cat >"$part" &&
[ "$(wc -c <"$part")" -eq ${statSync(source!).size} ] && chmod u+x "$part" && mv -f "$part" ${path} && exit
rm -f "$part"; exit 1`;
  await runOrThrow(session, what, script, { input: createReadStream(source!, { highWaterMark: 1 << 20 }) });
  return command;
}
