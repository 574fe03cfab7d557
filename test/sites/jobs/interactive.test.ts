// Interactive jobs, through a real pseudo-terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import process from "node:process";
import { expect, onTestFinished, test } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { DROVER, ROOT, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../../support/rig.ts";
import { gate, resource, resourcesFile, user } from "./support.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const [CTRL_C, CTRL_D] = ["\x03", "\x04"];

function talker(me, more = "") {
  me.write(
    "talk.sh",
    `#!/bin/sh
echo ready
while read -r line; do
  case $line in later) echo busy; ${gate(me.path("go"))}; echo unread; touch ${
      me.path("said")
    } ;; *) printf 'got <%s>\\n' "$line" ;; esac
done
echo bye >&2; exit 7`,
  );
  me.write("a.jdl", `JobType = "Interactive"; Executable = "talk.sh"; InputSandbox = "talk.sh"; ${more}`);
}

function terminal(me, cluster, args) {
  const [program, ...words] = [
    ...cluster?.prefix(me.dir) ?? [],
    "script",
    "-qec",
    `exec ${DROVER} ${args}`,
    "/dev/null",
  ];
  const env = { ...process.env, ...cluster?.env, HOME: me.dir, DROVER_HOME: me.path(".home") };
  const child = spawn(program, words, { cwd: me.dir, env }), closed = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  child.stdout.on("data", (data) => screen += data);
  return {
    screen: () => screen,
    type: (text) => child.stdin.write(text),
    sees: (text) => until(() => screen.includes(text), 25).catch(() => expect(screen).toContain(text)),
    code: async () => (await closed)[0],
    hangUp: () => (child.kill("SIGKILL"), closed),
  };
}

async function converse(site, cluster) {
  const me = user({}, { rig: cluster, sites: [site] });
  talker(me, 'StdOutput = "o"; StdError = "e"; OutputSandbox = {"o", "e"}');
  const first = terminal(me, cluster, "submit a.jdl");
  await first.sees("ready");
  const [id] = /job-\w{10}/.exec(first.screen());
  first.type("é $(one) '\\n\nlater\n");
  await first.sees("got <é $(one) '\\n>");
  await first.sees("busy");
  first.type(CTRL_C);
  expect(await first.code()).toBe(75);
  me.write("go", "");
  await until(() => me.has("said"));

  const second = terminal(me, cluster, `attach ${id}`);
  await second.sees("unread");
  expect(second.screen()).not.toContain("ready");
  const third = terminal(me, cluster, `attach ${id}`);
  expect(await second.code()).toBe(75);
  expect(second.screen()).toContain("taken over");
  third.type("two\n");
  await third.sees("got <two>");
  await third.hangUp();

  const last = terminal(me, cluster, `attach ${id}`);
  await last.sees("attached");
  last.type(`three\n`);
  await last.sees("got <three>");
  last.type(CTRL_D);
  expect(await last.code()).toBe(7);
  expect(last.screen()).toContain("bye");
  await me.drover(["output", id, "--dir", "out"]);
  expect(me.lines("out/o")).toEqual(["ready", "got <é $(one) '\\n>", "busy", "unread", "got <two>", "got <three>"]);
  expect(me.read("out/e")).toBe("bye\n");
}

needs("script")(
  "type, detach, attach again and end the input: on this machine",
  () => converse(resource("here", "bsh")),
);

needs("script", ...SLURM, ...SSH).each([
  ["over SSH", resource("away", "bsh", { ssh: "rig" })],
  ["under Slurm", resource("big", "slurm")],
  ["under Slurm over SSH", resource("away", "slurm", { ssh: "rig" })],
])("type, detach, attach again and end the input: %s", async (_, site) => converse(site, await rig()));

needs("script", ...SLURM, ...SSH)("a lost connection neither ends the job nor its input", async () => {
  const cluster = await rig();
  const me = user({}, { rig: cluster, sites: null });
  me.write("ssh", `#!/bin/sh\necho $$ >>${me.path("clients")}; exec ssh "$@"`);
  const site = resource("away", "bsh", { ssh: "rig", session: `<ssh_path>${me.path("ssh")}</ssh_path>` });
  me.write(".home/resources.xml", resourcesFile(site));
  talker(me);
  const id = await me.submit("a.jdl"), first = terminal(me, cluster, `attach ${id}`);
  await first.sees("ready");
  // The clients that only look at the site are gone within a moment; the one that carries the streams stays.
  const clients = me.lines("clients").map(Number), living = () => clients.filter((pid) => liveProcess(pid));
  await until(() => living().length === 1);
  process.kill(living()[0], "SIGKILL");
  expect(await first.code()).toBe(75);
  expect(first.screen()).toContain("the connection was lost");
  expect(await me.drover(["attach", id], { input: "more\n" })).toMatchObject({ code: 7, stdout: "got <more>\n" });
});

test("without a terminal, submit returns and attach passes any bytes on", async () => {
  const me = user({ "cat.jdl": 'JobType = "Interactive"; Executable = "/bin/cat"' });
  const input = Uint8Array.from({ length: 300_000 }, (_, index) => index * 7 % 251);
  const copied = await me.drover(["attach", await me.submit("cat.jdl")], { input });
  expect([copied.code, copied.stderr, copied.bytes.equals(input)]).toEqual([0, "", true]);
  const id = await me.submit(join(ROOT, "examples/jdl/interactive.jdl"));
  expect((await me.drover(["attach", id], { input: "b\na\n" })).stdout).toBe("a\nb\n");
});

test("attach shows what an ended job left, tells of a cancellation, and refuses other jobs", async () => {
  const me = user({ "quick.jdl": 'JobType = "Interactive"; Executable = "/bin/echo"; Arguments = "hi"' });
  const quick = await me.submit("quick.jdl");
  await me.wait(quick);
  expect(await me.drover(["attach", quick])).toMatchObject({ code: 0, stdout: "hi\n" });
  talker(me);
  const id = await me.submit("a.jdl");
  await until(async () => (await me.status(id)).state === "Running");
  await me.drover(["cancel", id]);
  expect(await me.drover(["attach", id])).toMatchObject({ code: 1, stderr: expect.stringContaining("Cancelled") });
  expect((await me.drover(["attach", await me.submit("--", "true")])).code).toBe(2);
});
