// Functions by name. Code never travels: a thread imports the module and looks the function up by its key.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { crc32 } from "../../../ffi/checksum.ts";
import { DroverError, Refusal, trying } from "../../base/errors.ts";

declare const SIGNATURE: unique symbol;

/** A function that takes `A` and gives `R`, by a name under which any thread can find it. */
export interface Task<A extends unknown[], R> {
  readonly name: string;
  readonly [SIGNATURE]?: (...args: A) => R;
}

type Callable = ((...args: never[]) => unknown) | (new (...args: never[]) => { run(): unknown });

export type TaskOf<F> = F extends new (...args: infer A) => { run(): infer R } ? Task<A, Awaited<R>>
  : F extends (...args: infer A) => infer R ? Task<A, Awaited<R>>
  : never;

/** `digest` is a checksum of the module's text. */
export type TaskName = readonly [module: string, digest: number, name: string];

export class KnownTask implements Task<never, never> {
  /** A checksum of the function's own text. */
  readonly version: number;

  constructor(readonly name: string, readonly fullName: TaskName, private readonly code: Callable) {
    this.version = crc32(String(code));
  }

  invoke(args: unknown[]): unknown {
    const { code } = this;
    return typeof code.prototype?.run === "function"
      ? Reflect.construct(code, args).run()
      : Reflect.apply(code, undefined, args);
  }
}

const modules = new Map<string, { digest: number; tasks: Map<string, KnownTask> }>();

/**
 * Names the functions, and classes with a `run` method, that nodes may call. Call it at the top level of a module,
 * with `import.meta.url`.
 */
export function tasks<M extends Record<string, Callable>>(
  moduleUrl: string,
  code: M,
): { [K in keyof M]: TaskOf<M[K]> } {
  if (typeof moduleUrl !== "string" || !moduleUrl.startsWith("file:")) {
    throw new Refusal("the first argument of tasks() must be import.meta.url");
  }
  const path = fileURLToPath(moduleUrl);
  const known = modules.get(path) ??
    { digest: crc32(trying(`read ${path}`, () => readFileSync(path))), tasks: new Map() };
  modules.set(path, known);
  const named = Object.entries(code).map(([name, each]) => {
    if (typeof each !== "function") throw new Refusal(`the task ${name} is neither a function nor a class`);
    if (known.tasks.has(name)) throw new Refusal(`${path} has two tasks called ${name}`);
    known.tasks.set(name, new KnownTask(name, [path, known.digest, name], each));
    return [name, known.tasks.get(name)];
  });
  return Object.fromEntries(named);
}

export function asKnownTask(task: unknown): KnownTask {
  if (task instanceof KnownTask) return task;
  throw new Refusal("that is not a task; name the function in tasks(import.meta.url, { … }) and pass what that gives");
}

export function isImported([path]: TaskName): boolean {
  return modules.has(path);
}

/** Once its module has been imported. */
export function findTask([path, digest, name]: TaskName): KnownTask {
  const known = modules.get(path);
  if (known && known.digest !== digest) {
    throw new DroverError(`${path} differs here from the one that the run began with`);
  }
  const task = known?.tasks.get(name);
  if (task) return task;
  throw new DroverError(`importing ${path} defines no task called ${name}; call tasks() at the top level`);
}
