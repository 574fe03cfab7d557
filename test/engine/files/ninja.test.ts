// Random pipelines with random edits, run by drover and by ninja side by side. Both must run the same commands.
import { expect } from "bun:test";
import { statSync, utimesSync } from "node:fs";
import process from "node:process";
import fc from "fast-check";
import { until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { pipeline } from "./pipeline.ts";

const SOURCES = ["s0", "s1", "s2"];

/** Task n reads some of the sources and of the outputs of the tasks before it, and writes one or two files. */
const graphs = fc.array(fc.record({ picks: fc.array(fc.nat(), { maxLength: 3 }), hasTwo: fc.boolean() }), {
  minLength: 4,
  maxLength: 12,
}).map((drafts) => {
  const files = [...SOURCES];
  return drafts.map(({ picks, hasTwo }, at) => {
    const reads = [...new Set(picks.map((pick) => files.at(-1 - pick % files.length)))];
    const writes = hasTwo ? [`o${at}`, `p${at}`] : [`o${at}`];
    files.push(...writes);
    return { id: `t${at}`, reads, writes, version: 0 };
  });
});

const edit = fc.record({ kind: fc.constantFrom("append", "touch", "delete", "command"), pick: fc.nat() });
const round = fc.record({ edits: fc.array(edit, { maxLength: 3 }), only: fc.option(fc.nat(), { freq: 2 }) });

const commandOf = ({ id, reads, writes, version }) =>
  `echo ${id} >>log; echo ${version} | cat - ${reads.join(" ")} | cksum | tee ${writes.join(" ")} >/dev/null`;

function writeWorkflow(folder, tasks) {
  const flags = (flag, paths) => paths.map((path) => `${flag} ${path} `).join("");
  const lines = tasks.map((task) =>
    `TASK ${task.id} ${flags("--reads", task.reads)}${flags("--writes", task.writes)}sh -c '${commandOf(task)}'\n`
  );
  const builds = tasks.map((task) =>
    `build ${task.writes.join(" ")}: run ${task.reads.join(" ")}\n  line = ${commandOf(task)}\n`
  );
  folder.write("w.dag", lines.reverse().join(""));
  folder.write("build.ninja", `rule run\n  command = $line\n${builds.join("")}`);
}

/** Ninja sees only an input that is newer than its output, so the file system's clock must have moved on. */
async function awaitTick(folder) {
  const now = () => (folder.write("clock", "x"), statSync(folder.path("clock")).mtimeMs);
  const start = now();
  await until(() => now() > start + 1);
  return now() / 1000;
}

async function apply(folder, tasks, edits) {
  const time = await awaitTick(folder), outputs = tasks.flatMap(({ writes }) => writes);
  for (const { kind, pick } of edits) {
    const [source, output] = [SOURCES[pick % SOURCES.length], outputs[pick % outputs.length]];
    if (kind === "append") folder.write(source, `${folder.read(source)}x`);
    if (kind === "touch") utimesSync(folder.path(source), time, time);
    if (kind === "delete" && folder.has(output)) folder.remove(output);
  }
  writeWorkflow(folder, tasks);
  await awaitTick(folder);
}

needs("ninja")("drover runs the same commands as ninja, and makes the same files", async () => {
  let reruns = 0;
  const property = fc.asyncProperty(graphs, fc.array(round, { minLength: 4, maxLength: 4 }), async (graph, rounds) => {
    const tasks = structuredClone(graph), outputs = tasks.flatMap(({ writes }) => writes);
    const [ours, theirs] = [0, 1].map(() => pipeline(Object.fromEntries(SOURCES.map((name) => [name, name]))));
    for (const [at, { edits, only }] of [{ edits: [], only: null }, ...rounds].entries()) {
      for (const { kind, pick } of edits) if (kind === "command") tasks[pick % tasks.length].version++;
      await Promise.all([ours, theirs].map((folder) => apply(folder, tasks, edits)));
      const target = only === null ? [] : [outputs[only % outputs.length]];
      theirs.write("log", "");
      const [drover, ninja] = await Promise.all([
        ours.ran("w.dag", ...target.flatMap((path) => ["--only", path])),
        theirs.run(["ninja", ...target]),
      ]);
      expect([drover.code, ninja.code]).toEqual([0, 0]);
      expect(drover.ran).toBe(theirs.lines("log").sort().join(" "));
      const contents = (folder) => outputs.map((path) => folder.lines(path));
      expect(contents(ours)).toEqual(contents(theirs));
      if (at > 0 && drover.ran !== "") reruns++;
    }
  });
  await fc.assert(property, { seed: 16, numRuns: Number(process.env.DROVER_TEST_RUNS ?? 8) });
  expect(reruns).toBeGreaterThan(8);
}, 200_000);
