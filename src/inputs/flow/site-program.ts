// What a unit's job runs. Commands need only a shell; functions and WASI modules need drover on the site.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { pack } from "msgpackr/pack";
import { relativeImports } from "../../../ffi/threads.ts";
import { DroverError } from "../../base/errors.ts";
import { UNIT_COMMAND } from "../../base/internal.ts";
import { shellJoin } from "../../base/shell.ts";
import { ownCommand } from "../../sites/jobs/background.ts";
import { installDrover } from "../../sites/install.ts";
import { isRemote, type Resource } from "../../sites/resource.ts";
import { homeOf, openSite, sitePath } from "../../sites/site.ts";
import { Parcel, type UnitOrder } from "./site-unit.ts";
import { argvOf, runsModule } from "./steps.ts";
import type { Step } from "./unit.ts";
import type { FilePair } from "../../system/copy.ts";

export interface SiteProgram {
  readonly argv: string[];
  /** Shell lines that run first. */
  readonly setup: string[];
  readonly inputs: FilePair[];
  readonly outputs: string[];
  prepareInputs?(folder: string): void;
}

function wordsOf(step: Step): string[] {
  const variables = Object.entries(step.env ?? {}).map((pair) => pair.join("="));
  return variables.length > 0 ? ["env", ...variables, ...argvOf(step)] : argvOf(step);
}

export class SitePrograms {
  private readonly installations = new Map<Resource, Promise<{ home: string; drover: string[] }>>();
  private readonly imports = new Map<string, string[]>();

  /** `root` is the folder here that a site's `progdir` stands for. */
  constructor(private readonly root: string) {}

  /** `parcel` names a folder in the job's working folder that is the unit's alone. */
  async of(steps: readonly Step[], resource: Resource, parcel: string, cpus: number): Promise<SiteProgram> {
    const isShellOnly = steps.every((step) => step.action === "command" && !runsModule(step));
    if (steps.some(({ isMpi }, at) => isMpi && (!isShellOnly || at < steps.length - 1))) {
      throw new DroverError("on a site, an MPI command may be joined by sameProcess only to plain commands before it");
    }
    if (isShellOnly) {
      const setup = steps.slice(0, -1).map((step) => shellJoin(wordsOf(step)));
      return { argv: wordsOf(steps.at(-1)!), setup, inputs: [], outputs: [] };
    }
    const { home, drover } = await this.install(resource);
    const progdir = resource.application?.progdir;
    const sent = new Set<string>();
    const placeOf = (path: string): string => {
      if (progdir) return join(sitePath(resource, home, progdir), relative(this.root, path));
      if (!isRemote(resource)) return path;
      sent.add(path);
      return join(parcel, Parcel.code, path);
    };
    const order: UnitOrder = {
      cpus,
      steps: steps.map(({ action, files: _, ...rest }) => ({
        ...rest,
        action: typeof action === "string" ? action : [placeOf(action[0]), action[1], action[2]],
      })),
    };
    for (const path of sent) for (const imported of this.importsOf(path)) sent.add(imported);
    return {
      argv: [...drover, UNIT_COMMAND, parcel],
      setup: [],
      inputs: [...sent].map((path) => ({ from: path, to: join(parcel, Parcel.code, path) })),
      outputs: [join(parcel, Parcel.result)],
      prepareInputs(folder): void {
        mkdirSync(join(folder, parcel), { recursive: true });
        writeFileSync(join(folder, parcel, Parcel.order), pack(order));
      },
    };
  }

  private importsOf(path: string): string[] {
    if (!this.imports.has(path)) this.imports.set(path, relativeImports(path));
    return this.imports.get(path)!;
  }

  private install(resource: Resource): Promise<{ home: string; drover: string[] }> {
    const install = async (): Promise<{ home: string; drover: string[] }> => {
      const site = openSite(resource);
      const home = await homeOf(site);
      return { home, drover: !isRemote(resource) && ownCommand() || await installDrover(site, home) };
    };
    if (!this.installations.has(resource)) {
      this.installations.set(resource, install());
      this.installations.get(resource)!.catch(() => this.installations.delete(resource));
    }
    return this.installations.get(resource)!;
  }
}
