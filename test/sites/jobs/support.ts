// A user with a job store of their own, on this machine or inside a rig.
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { expect, onTestFinished } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { DROVER, scratch, until } from "../../support/drover.ts";

/** Text that a shell would act on, if one ever read it. */
export const AWKWARD = [
  `two  words`,
  `it's "quoted"`,
  "$(touch pwned) `touch pwned` $HOME",
  "line\nbreak",
  "-n",
  "é\\ ;&|",
];

/** One <resource>. It is polled often, so that tests do not wait. */
export function resource(name, type, { ssh, manager = "", session = "", more = "", delay = 100 } = {}) {
  return `<resource name="${name}">
    <session type="${ssh ? "ssh" : "unix"}" ${ssh ? `host="${ssh}"` : ""}>${session}</session>
    <job_manager type="${type}"><wait_delay>${delay}</wait_delay>${manager}</job_manager>${more}
  </resource>`;
}

export const resourcesFile = (...resources) => `<flowgraph><scheduler>${resources.join("\n")}</scheduler></flowgraph>`;

/** Shell text that blocks until the file exists, or the test's folder is gone. */
export const gate = (path) =>
  `while [ ! -e '${path}' ] && [ -d '${path.replace(/\/[^/]*$/, "")}' ]; do sleep 0.05; done`;

export function user(files = {}, { rig, sites = [resource("here", "bsh")], env } = {}) {
  // Before the folder goes, or a watcher on its last pass would make it again.
  onTestFinished(async () => {
    const pid = watcherPid();
    if (pid) await until(() => (liveProcess(pid) && process.kill(pid, "SIGKILL"), !liveProcess(pid))).catch(() => {});
  });
  const folder = scratch({ ...files, ...sites && { ".home/resources.xml": resourcesFile(...sites) } });
  const run = (argv, options = {}) => {
    const all = { HOME: folder.dir, DROVER_HOME: folder.path(".home"), ...env, ...options.env };
    return (rig ?? folder).run(argv, { cwd: folder.dir, ...options, env: all });
  };
  const drover = (args, options) => run([DROVER, ...args], options);
  const json = async (args) => JSON.parse((await drover([...args, "--json"])).stdout);
  const watcherPid = () => holderOf(folder.path(".home/watcher"));
  const holderOf = (lock) => {
    try {
      const pid = Number(readlinkSync(`${lock}/${Math.max(...readdirSync(lock).map(Number))}`).split(" ")[1]);
      return pid && existsSync(`/proc/${pid}`) && readlinkSync(`/proc/${pid}/exe`) === DROVER ? pid : undefined;
    } catch {
      return undefined;
    }
  };
  async function submit(...args) {
    const { code, stdout, stderr } = await drover(["submit", ...args]);
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/^job-\w{10}\n$/);
    return stdout.trim();
  }
  return {
    ...folder,
    run,
    drover,
    json,
    submit,
    watcherPid,
    driverPid: (id) => holderOf(folder.path(`.home/jobs/${id}/driver`)),
    status: (id) => json(["status", id]),
    wait: (id) => json(["wait", id]),
    /** Submits, waits, and fetches into `out`. Gives the status at the end, and what `output` printed. */
    async finish(...args) {
      const id = await submit(...args), status = await json(["wait", id]);
      return { ...status, printed: (await drover(["output", id, "--dir", "out"])).stdout };
    },
  };
}

export const states = ({ history }) => history.map(({ state }) => state);

/** File names and arguments must arrive, and come back, unchanged. */
export async function expectAwkwardTextToSurvive(me) {
  const names = AWKWARD.map((text) => `${text}.in`);
  for (const name of names) me.write(name, name);
  me.write(
    "copy $it.sh",
    `#!/bin/sh\nprintf '%s\\0' "$@" >args; for f in ./*.in; do cp "$f" "$f.back"; done; ls >listing`,
  );
  const inputs = names.map((name) => `--input=./${name}`), outputs = names.map((name) => `--output=${name}.back`);
  const job = await me.finish(
    ...inputs,
    ...outputs,
    "--output=args",
    "--output=listing",
    "--",
    "./copy $it.sh",
    ...AWKWARD,
    "",
    "*",
  );
  expect(job.outcome, job.printed).toBe("Done (Success)");
  expect(me.read("out/args").split("\0").slice(0, -1)).toEqual([...AWKWARD, "", "*"]);
  for (const name of names) expect(me.read(`out/${name}.back`)).toBe(name);
  expect(me.lines("out/listing")).not.toContain("pwned");
  expect(me.has("pwned")).toBe(false);
}

export const STEPS_JOB = {
  "steps.sh": `#!/bin/sh
while step=$("$DROVER_CHKPT" current); do
  echo "$step" >>"$1/ran"
  "$DROVER_CHKPT" append finished "$step"
  if [ "$step" = b ] && mkdir "$1/broke" 2>/dev/null; then eval "$2"; exit 1; fi
  "$DROVER_CHKPT" next >/dev/null; "$DROVER_CHKPT" save
done
"$DROVER_CHKPT" get finished >finished`,
};

/** `mishap` is shell text that runs once, in the second of three steps. */
export function stepsJdl(dir, mishap, more = "") {
  return `JobType = "Checkpointable"; JobSteps = {"a", "b", "c"}; Executable = "steps.sh"; InputSandbox = "steps.sh";
    Arguments = "${dir} '${mishap}'"; OutputSandbox = "finished"; ${more}`;
}

/** By name and by glob. `command` is `run` or `submit`. */
export async function expectFoldersAndBytesToSurvive(me, command) {
  const odd = `"$(printf 'caf\\351')"`;
  await me.run([
    "sh",
    "-c",
    `mkdir -p whole/sub parts/sub; echo 1 >whole/sub/${odd}; echo 2 >parts/sub/b; echo 3 >parts/${odd}`,
  ]);
  me.write("go.sh", `#!/bin/sh\nmkdir made; cat whole/sub/${odd} sub/b ${odd} | tee made/${odd} >${odd}.txt`);
  me.write(
    "job.jdl",
    `Executable = "go.sh"; InputSandbox = {"go.sh", "whole", "parts/*"}; OutputSandbox = {"*.txt", "made"}`,
  );
  if (command === "run") expect((await me.drover(["run", "job.jdl", "--dir", "out"])).code).toBe(0);
  else {
    const words = ["--input=whole/", "--input=parts/*", "--output=*.txt", "--output=made", "--", "./go.sh"];
    const job = await me.finish(...words);
    expect([job.outcome, job.workFolder], job.printed).toEqual(["Done (Success)", null]);
  }
  expect((await me.run(["sh", "-c", `cat out/${odd}.txt out/made/${odd}`])).stdout).toBe("1\n2\n3\n1\n2\n3\n");
}
