// Installs the package by both routes, outside the checkout, and uses it.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import process from "node:process";
import manifest from "../../package.json" with { type: "json" };
import { ROOT, scratch, start } from "../support/drover.ts";
import { mpich } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";
import { sharedRig, SLURM } from "../support/rig.ts";
import { followTutorial } from "./tutorial.ts";
import { PROBE } from "../runners/wasi/support.ts";

const TOOLS = `${ROOT}/node_modules/.bin`;
const SOURCES = ["core-as", "docs", "examples", "ffi", "python", "scripts", "src", ".gitignore", "LICENSE"]
  .concat("package.json", "package-lock.json", "tsconfig.json");
const top = mkdtempSync(`${tmpdir()}/drover-npm-`);

/** A user's shell has neither the checkout's tools nor the variables of `npm test`. */
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).filter((name) => /^(npm_(?!config_(registry|cache))|INIT_CWD)/.test(name))
      .map((name) => [name, undefined]),
  ),
  PATH: process.env.PATH.split(":").filter((folder) => !folder.includes("node_modules")).join(":"),
};

async function succeed(cwd, ...argv) {
  const { code, stdout, stderr } = await start(argv, { cwd, env, seconds: 280 });
  expect(code, `${argv.join(" ")}\n${stdout}${stderr}`).toBe(0);
}

function copyOfSources(name) {
  const filter = (path) => !path.endsWith("/generated");
  for (const source of SOURCES) cpSync(`${ROOT}/${source}`, `${top}/${name}/${source}`, { recursive: true, filter });
  return `${top}/${name}`;
}

const ROUTES = {
  async tarball() {
    const source = copyOfSources("packed");
    symlinkSync(`${ROOT}/node_modules`, `${source}/node_modules`);
    await succeed(source, "npm", "pack");
    return `${source}/drover-${manifest.version}.tgz`;
  },
  async git() {
    const source = copyOfSources("repository");
    await succeed(source, "sh", "-c", "git init && git add . && git -c user.name=test -c user.email= commit -qm all");
    return `git+file://${source}`;
  },
};

beforeAll(() =>
  Promise.all(
    Object.entries(ROUTES).map(async ([route, prepare]) => {
      mkdirSync(`${top}/${route}`);
      writeFileSync(`${top}/${route}/package.json`, '{"type": "module"}');
      await succeed(`${top}/${route}`, "npm", "install", "--no-audit", "--prefer-offline", await prepare());
    }),
  ), 300_000);
afterAll(() => rmSync(top, { recursive: true, force: true }));

const rig = sharedRig({ slurm: true, cpus: 2 });

const PROGRAM = `import { tasks, workflow } from "drover";

declare global { interface ImportMeta { main: boolean } }

const t = tasks(import.meta.url, { square: (x: number) => x * x });
const flow = workflow("both", async (g) => {
  const square: number = await g.call(t.square, [7]);
  // @ts-expect-error: the types are real, and not \`any\`.
  void (() => g.call(t.square, ["7"]));
  return g.sh(["./p.wasm", "replace", "out", "say", square], { files: { "p.wasm": "p.wasm" } }).file("out").text();
});

if (import.meta.main) {
  console.log((await flow.run({ quiet: true, skipRescue: true })).trim());
}
`;

describe.each(Object.keys(ROUTES))("installed from %s", (route) => {
  const drover = `${top}/${route}/node_modules/.bin/drover`;
  function project() {
    const folder = scratch({
      "package.json": `{"type": "module", "dependencies": {"drover": "*"}}`,
      "diamond.dag": readFileSync(`${ROOT}/examples/diamond.dag`),
      "program.ts": PROGRAM,
      "plain.js": 'import { workflow } from "drover";',
      "p.wasm": PROBE,
    });
    symlinkSync(`${top}/${route}/node_modules`, folder.path("node_modules"));
    return (...argv) => folder.run(argv, { env });
  }
  const runsDag = (launcher) => async () => {
    const { code, stdout, stderr } = await project()(...launcher, drover, "diamond.dag");
    expect([code, stdout.trim().split("\n").sort().join()], stderr).toEqual([0, "I am A,I am B,I am C,I am D"]);
  };

  test("the command runs a DAG", runsDag([]));
  needs("mpiexec.mpich")("the command runs a DAG under MPI", runsDag(mpich(3)));

  needs(...SLURM)("the tutorial works word for word", async () => {
    await followTutorial({ ...env, PATH: `${top}/${route}/node_modules/.bin:${env.PATH}` }, await rig());
  });

  test("the library has types, which need no other package", async () => {
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "esnext"];
    const { code, stdout } = await project()(`${TOOLS}/tsc`, ...flags, "program.ts");
    expect(code, stdout).toBe(0);
  });

  const RUNTIMES = { drover: [drover, "run"], Bun: [`${TOOLS}/bun`], Deno: [`${TOOLS}/deno`, "run", "-A"] };
  for (const [name, command] of Object.entries(RUNTIMES)) {
    test(`${name} runs a function and a module through the library`, async () => {
      const { code, stdout, stderr } = await project()(...command, "program.ts");
      expect([code, stdout], stderr).toEqual([0, "49\n"]);
    });
  }

  test("Node is told what to use instead", async () => {
    const { code, stderr } = await project()("node", "plain.js");
    expect([code, stderr]).toEqual([1, expect.stringContaining("Error: drover's library cannot run under Node")]);
  });
});

test("a global install from git, which npm would leave dangling, is refused with the flag to add", async () => {
  const argv = ["npm", "install", "-g", "--prefix", `${top}/global`, `git+file://${top}/repository`];
  const { code, stderr } = await start(argv, { cwd: top, env });
  expect([code, stderr]).toEqual([1, expect.stringContaining("add --install-links")]);
});

test("the lock file names no registry", () => {
  expect(readFileSync(`${ROOT}/package-lock.json`, "utf8")).not.toContain('"resolved"');
});

// In a task, a bare `deno` is taken for a script of the npm package of that name, hence the paths in deno.json.
test("deno task starts the source", async () => {
  const { stdout, stderr } = await start([`${TOOLS}/deno`, "task", "start", "--version"], { cwd: ROOT });
  expect(stdout, stderr).toBe(`${manifest.version}\n`);
});
