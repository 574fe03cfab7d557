import { beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import manifest from "../../package.json" with { type: "json" };
import { ROOT, scratch, start } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { build } from "../runners/wasi/support.ts";

const RELEASE = `${ROOT}/dist/release`;
const DIAMOND = readFileSync(`${ROOT}/examples/diamond.dag`, "utf8");
const FLOW = `import { tasks, workflow } from "drover";
const t = tasks(import.meta.url, { square: (x) => x * x });
export default workflow("both", (g) =>
  g.sh(["./count.wasm", g.call(t.square, [7]), "text"], { files: { "count.wasm": "count.wasm", text: "text" } }));`;

beforeAll(async () => {
  const { code, stderr } = await start([process.execPath, "scripts/release.ts"], { cwd: ROOT, seconds: 280 });
  expect(code, stderr).toBe(0);
}, 300_000);

test("the checksums cover both executables and what goes with them", async () => {
  const { code, stdout } = await start(["sha256sum", "-c", "SHA256SUMS"], { cwd: RELEASE });
  expect(code).toBe(0);
  for (const name of ["drover-linux-x86_64", "drover-linux-arm64", "LICENSE", "drover.1", "drover.bash", "_drover"]) {
    expect(stdout).toContain(`${name}: OK`);
  }
});

test("the notices name the runtime, and give a licence for each bundled package", () => {
  const notices = readFileSync(`${RELEASE}/THIRD-PARTY-NOTICES`, "utf8");
  expect(notices).toContain("JavaScriptCore");
  const sections = notices.split(/^={78}\n/m);
  for (const name of ["@nodable/entities", "@wasmer/wasi", "assemblyscript", "commander", "csv-parse", "msgpackr"]) {
    expect(sections.find((text) => text.startsWith(`${name} `)), name).toMatch(/Permission is hereby|Apache License/);
  }
  expect(sections.find((text) => text.includes("\ngenerational-arena 0."))).toContain("Mozilla Public License");
  expect(sections.find((text) => text.includes("\ntracing 0."))).toMatch(/\(c\) Tokio Contributors\s+Permission is/);
  expect(sections.filter((text) => text.length < 300)).toHaveLength(1);
});

const EMULATED = {
  "arm64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a53"],
  "x86_64": ["qemu-x86_64", "-cpu", "Nehalem"],
};

for (const [cpu, emulator] of Object.entries(EMULATED)) {
  needs(emulator[0])(`the ${cpu} file runs a DAG on an emulated ${emulator.at(-1)}`, async () => {
    const folder = scratch({ "diamond.dag": DIAMOND });
    const { code, stdout, stderr } = await folder.run([...emulator, `${RELEASE}/drover-linux-${cpu}`, "diamond.dag"]);
    expect(code, stderr).toBe(0);
    expect(stdout.trim().split("\n").sort()).toEqual(["I am A", "I am B", "I am C", "I am D"]);
  });

  needs(emulator[0])(`the ${cpu} file runs function nodes and WASI tasks there`, async () => {
    const folder = scratch({ "flow.ts": FLOW, "count.wasm": await build("examples/wasi/count.ts"), "text": "49 7 49" });
    const { code, stdout, stderr } = await folder.run([
      ...emulator,
      `${RELEASE}/drover-linux-${cpu}`,
      "run",
      "flow.ts",
    ]);
    expect([code, stdout], stderr).toEqual([0, "49 2\n"]);
  });
}

needs("modulecmd", "man")("the manual's lines install it for a site, as a module with a man page", async () => {
  const folder = scratch();
  const [lines] = /^sha256sum -c[^`]*/m.exec(readFileSync(`${ROOT}/docs/install.md`, "utf8"));
  const use = 'eval "$(modulecmd sh load drover)"; command -v drover; drover --version; man -w drover';
  const env = { PREFIX: folder.path("site"), MODULES: folder.path("modules"), MODULEPATH: folder.path("modules") };
  const { stdout, stderr } = await folder.run(["sh", "-ec", `${lines}${use}`], { cwd: RELEASE, env });
  const expected = [`${env.PREFIX}/bin/drover`, manifest.version, `${env.PREFIX}/share/man/man1/drover.1`];
  expect(stdout.trim().split("\n").slice(-3), stderr).toEqual(expected);
});
