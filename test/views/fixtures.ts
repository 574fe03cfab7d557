// Workflows and journals that the tests of the views share.
import { Buffer } from "node:buffer";
import { expect } from "bun:test";
import { OUTCOMES } from "../../src/engine/protocol/messages.ts";
import { encodeFrame } from "../../src/engine/state/journal-frames.ts";
import { Frame } from "../../src/engine/state/journal-records.ts";
import { scratch, until } from "../support/drover.ts";

/** `./gate NAME` runs until the file NAME exists, or its folder is gone. */
export const GATE = '#!/bin/sh\nwhile [ ! -e "$1" ] && [ -e gate ]; do sleep 0.05; done\n';

export const TWO_SLOTS = ["-j", "2", "--host-cpus", "2"];

export const MIXED = `TASK ok /bin/echo hello
TASK bad -t 2 /bin/sh -c "echo partial; echo oops >&2; test -e mended || exit 3"
TASK child /bin/true
TASK grandchild /bin/true
TASK slow -m 100 ./gate open
TASK last /bin/true
EDGE bad child
EDGE child grandchild
EDGE slow last
`;

export const AWKWARD_IDS = [
  "<script>alert(1)</script>",
  '"><img/src=x>',
  "back\\",
  'a"b\\"c',
  "&amp;&lt;",
  "=1+1",
  "a,b",
  "\\N\\G",
  "node",
  "a->b;{}",
  "%1",
  "größe☃😀",
  "x".repeat(20000),
];

export async function json(folder, args) {
  const { code, stdout, stderr } = await folder.drover([...args, "--json"]);
  expect([code, code && stderr]).toEqual([0, 0]);
  return JSON.parse(stdout);
}

export function statusWhen(folder, name, check) {
  return until(async () => {
    const { code, stdout } = await folder.drover(["status", name, "--json"]);
    return code === 0 && check(JSON.parse(stdout)) && JSON.parse(stdout);
  });
}

/**
 * A folder with w.dag and the state of a run that went exactly as told.
 * A task is {id, start, seconds} and perhaps parents, host, cpus, memory, gpus, program, used, peak and fails.
 */
export function pastRun(hosts, tasks) {
  const [origin, end] = [1.8e9, tasks.reduce((last, { start, seconds }) => Math.max(last, start + seconds), 0)];
  const rows = tasks.map((
    { id, start, seconds, host = 0, cpus = 1, memory = 0, gpus = 0, program = "work", ...task },
  ) => [
    ...[id, 1, host, 0, origin + start, cpus, seconds, OUTCOMES.indexOf(task.fails ? "failed" : "done")],
    ...[task.fails ? 256 : 0, !!task.fails, 0, program, memory, gpus, (task.used ?? cpus) * seconds, task.peak ?? null],
  ]);
  const source = { kind: "dag", path: "w.dag" };
  const frames = [
    encodeFrame(Frame.run, { start: origin, isFresh: true, source, total: tasks.length, doneEarlier: 0, defaults: {} }),
    encodeFrame(
      Frame.hosts,
      hosts.map((host, at) => ({ name: `n${at}`, memory: 1e5, gpus: 0, slots: host.cpus, ...host })),
    ),
    encodeFrame(Frame.attempts, rows),
    encodeFrame(Frame.end, { time: origin + end, summary: { total: tasks.length } }),
  ];
  return scratch({
    "w.dag": tasks.map(({ id, program = "work", parents = [] }) =>
      `TASK ${id} ${program}\n${parents.map((parent) => `EDGE ${parent} ${id}\n`).join("")}`
    ).join(""),
    "w.dag.rescue": `\n${tasks.map(({ id, fails }) => fails ? "" : `DONE ${id}\n`).join("")}`,
    "w.dag.journal": Buffer.concat(frames),
  });
}

/** `count` independent tasks of equal length, `width` at a time. */
export function waves(count, width, { seconds = 10, gap = 0, ...rest } = {}) {
  const startOf = (at) => Math.floor(at / width) * (seconds + gap);
  return Array.from({ length: count }, (_, at) => ({ id: `t${at}`, start: startOf(at), seconds, ...rest }));
}
