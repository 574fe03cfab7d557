import { expect, test } from "bun:test";
import { closeSync, ftruncateSync, openSync, readdirSync, statSync, writeSync } from "node:fs";
import fc from "fast-check";
import { Modules } from "../../../src/runners/wasi/modules.ts";
import { inModes, LOCAL, MPICH, numbered, OPEN_MPI } from "../../engine/run/modes.ts";
import { ROOT, scratch, until } from "../../support/drover.ts";
import { buildText, PROBE } from "./support.ts";

const DENO = {
  name: "under Deno",
  test,
  command: [`${ROOT}/node_modules/.bin/deno`, "run", "-A", `${ROOT}/src/main.ts`, "--host-cpus", "2"],
};
const withProbe = (files) => scratch({ "p.wasm": PROBE, ...files });
const failureOf = (stderr, id) => new RegExp(`task ${id} failed on \\S+: (.*)`).exec(stderr)?.[1];

inModes(
  "a module has words, variables, streams, files and an exit code",
  [LOCAL, MPICH, OPEN_MPI, DENO],
  async (run) => {
    const folder = withProbe({
      "data/deep/in": "héllo\n",
      "out/old": "",
      "w.dag": `TASK a -m 5 --env X='1 2' --input data -F part=all -f P=piped ./p.wasm say 'a b' env X env OUTER \
        env PMC_TASK env PMC_MEMORY mix 3 fd 2 say oops replace part cat data/deep/in pipe P say through \
        replace out/made say kept
      TASK b --input all --input out/made p.wasm cat all cat out/made exit 3
      TASK c -F part=all p.wasm replace part say never exit 256\nEDGE a b`,
    });
    const { code, stdout, stderr } = await folder.run([...run, "w.dag"], { env: { OUTER: "o" } });
    expect([code, stdout], stderr).toEqual([1, "a b\nX=1 2\nOUTER=o\nPMC_TASK=a\nPMC_MEMORY=5\n3.25\nhéllo\nkept\n"]);
    expect(stderr).toContain("oops\n");
    expect([failureOf(stderr, "b"), failureOf(stderr, "c")]).toEqual(["exit code 3", "exit code 1"]);
    expect([folder.read("all"), folder.read("piped"), folder.has("part")]).toEqual(["héllo\n", "through\n", false]);
  },
);

inModes("a module that never returns times out, and its thread stops", [LOCAL, DENO], async (run) => {
  const endless = ["spin", "branch 90", "sleep 1000000", "megabytes 1000000"];
  const folder = withProbe({
    "start.wasm": await buildText("let n = 0; while (n >= 0) n &= 1; export function _start(): void {}"),
    "w.dag": `${numbered(4, (at) => `TASK t${at} --timeout 0.4s p.wasm ${endless[at]}`)}
      TASK t4 --timeout 0.4s start.wasm\nTASK last -p -1 p.wasm say fine`,
  });
  // With so long a grace, only a module that has really stopped lets the run end.
  const { stderr } = await folder.run([...run, "w.dag", "--grace", "1h", "-o", "/dev/null"]);
  for (const at of [0, 1, 2, 3, 4]) expect(failureOf(stderr, `t${at}`), stderr).toStartWith("timed out");
  expect(folder.lines("w.dag.rescue")).toEqual(["DONE last"]);
});

test("a stopped run keeps what a module had printed", async () => {
  const folder = withProbe({ "list": "./p.wasm say early fd 2 say ready spin 2> mark" });
  const running = folder.drover(["run", "list", "--grace", "1h"]);
  await until(() => folder.lines("mark").length > 0);
  running.child.kill("SIGTERM");
  const { code, stdout } = await running;
  expect([code, stdout]).toEqual([75, "early\n"]);
});

test("each way of going wrong has its message, and the thread goes on to the next task", async () => {
  const start = (body) => `export function _start(): void { ${body} }`;
  const cases = [
    ["p.wasm trap", /^exit code 134; trap: unreachable/],
    ["p.wasm load -8", /trap: out of bounds memory access$/],
    ["p.wasm branch 100000000", /trap: maximum call stack size exceeded$/],
    ["p.wasm stray", /^its call of fd_write was given an address outside its memory$/],
    ["./none.wasm", /^cannot run .\/none.wasm: No such file/i],
    ["text.wasm", /it is not a WebAssembly module$/],
    ["cut.wasm", /it is not a valid module: \w/],
    ["foreign.wasm", /it imports text.helper, which WASI preview 1 does not provide$/],
    ["unknown.wasm", /^cannot run unknown.wasm: it imports wasi_snapshot_preview1.fork, which/],
    ["library.wasm", /it does not export _start/],
    ["--input none p.wasm", /^cannot read the input none: No such file/i],
    ["--input ../x p.wasm", /outside the working folder/],
    ["--input /dev/zero p.wasm", /neither a file nor a folder/],
    ["--input huge p.wasm", /more than 256 MB/],
    ["p.wasm replace big megabytes 257", /more than 256 MB/],
    ["p.wasm replace big size 2000000000", /more than 256 MB/],
    ["p.wasm cat log", /^exit code 2; it looked for log, which is not among its inputs$/],
    ["p.wasm append log say more", /^it would add to log, which is not among its inputs$/],
  ];
  const folder = withProbe({
    "text.wasm": "(module)",
    "cut.wasm": PROBE.subarray(0, 999),
    "foreign.wasm": await buildText(`declare function helper(): void; ${start("helper()")}`),
    "unknown.wasm": await buildText(
      `@external("wasi_snapshot_preview1", "fork") declare function fork(): void; ${start("fork()")}`,
    ),
    "library.wasm": await buildText("export function one(): i32 { return 1 }"),
    "log": "precious",
    "huge": "",
    "w.dag": numbered(cases.length, (at) => `TASK t${at} ${cases[at][0]}\nTASK ok${at} p.wasm say ok`),
  });
  await folder.run(["truncate", "-s", "10G", "huge"]);
  const { stdout, stderr } = await folder.drover(["w.dag", "-j", "1", "-v"]);
  cases.forEach(([task, message], at) => expect(failureOf(stderr, `t${at}`), `${task}\n${stderr}`).toMatch(message));
  expect(stdout).toBe("ok\n".repeat(cases.length));
  expect([folder.read("log"), folder.has("big")]).toEqual(["precious", false]);
});

test("large output and absolute paths pass, and an input that is only read is not written", async () => {
  const folder = withProbe({ "far/in": "far\n", "sub/x": "" });
  const [input, output] = [folder.path("far/in"), folder.path("far/out")];
  folder.write(
    "w.dag",
    `TASK a --cwd sub --input ${input} -F /tmp/part=all ../p.wasm megabytes 9 replace /tmp/part megabytes 3 \
      replace ${output} cat ${input}`,
  );
  const before = statSync(input).mtimeMs;
  const { stdout, stderr } = await folder.drover(["w.dag"]);
  expect([stdout.length, folder.read("all").length, folder.read("far/out")], stderr).toEqual([
    9 << 20,
    3 << 20,
    "far\n",
  ]);
  expect([statSync(input).mtimeMs, readdirSync(folder.path("sub"))]).toEqual([before, ["x"]]);
});

test("writes, seeks and truncations leave the bytes that they would on disk", async () => {
  const step = fc.oneof(
    fc.tuple(fc.constant("say"), fc.stringMatching(/^[a-z]{1,9}$/)),
    fc.tuple(fc.constantFrom("seek", "size"), fc.nat(30)),
  );
  const plans = fc.sample(fc.array(step, { minLength: 1, maxLength: 10 }), { seed: 1, numRuns: 150 });
  const folder = withProbe(
    Object.fromEntries(plans.flatMap((_, at) => [[`f${at}`, "0123456"], [`g${at}`, "0123456"]])),
  );
  const line = (at) => `TASK t${at} --input f${at} p.wasm update f${at} ${plans[at].flat().join(" ")} fd 1 cat f${at}`;
  folder.write("w.dag", numbered(plans.length, line));
  const { stdout, stderr } = await folder.drover(["w.dag", "-j", "1"]);
  plans.forEach((plan, at) => {
    const fd = openSync(folder.path(`g${at}`), "r+");
    let position = 0;
    for (const [action, value] of plan) {
      if (action === "say") position += writeSync(fd, `${value}\n`, position);
      else if (action === "seek") position = value;
      else ftruncateSync(fd, value);
    }
    closeSync(fd);
    expect(folder.read(`f${at}`), `${plan} ${stderr}`).toBe(folder.read(`g${at}`));
  });
  expect(stdout).toBe(plans.map((_, at) => folder.read(`g${at}`)).join(""));
});

test("a module is compiled once, even from copies, and again when its file changes", async () => {
  const [folder, modules] = [withProbe({ "copy.wasm": PROBE }), new Modules()];
  const first = modules.get(folder.path("p.wasm"));
  expect(modules.get(folder.path("p.wasm"))).toBe(first);
  expect(modules.get(folder.path("copy.wasm"))).toBe(first);
  folder.write("p.wasm", await buildText("export function _start(): void {}"));
  expect(modules.get(folder.path("p.wasm"))).not.toBe(first);
});
