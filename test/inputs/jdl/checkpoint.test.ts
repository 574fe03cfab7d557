import { readdirSync } from "node:fs";
import process from "node:process";
import { expect, test } from "bun:test";
import fc from "fast-check";
import { readState, savedState, saveState } from "../../../src/sites/jobs/saved-states.ts";
import { parseCheckpoint, printCheckpoint } from "../../../src/languages/jdl/checkpoint.ts";
import { ROOT, scratch, until } from "../../support/drover.ts";

const run = (folder, ...more) => folder.drover(["run", "job.jdl", "--dir", "out", ...more]);

/** Hangs in step c, with a change that is not saved, until the file `go` exists. */
function steppingJob(more = "") {
  const folder = scratch();
  folder.write(
    "job.jdl",
    `JobType = "Checkpointable"; JobSteps = {a, b, c, d}; Executable = "steps"; InputSandbox = "steps"; ${more}`,
  );
  folder.write(
    "steps",
    `#!/bin/sh
cd ${folder.dir}
while step=$("$DROVER_CHKPT" current); do
  "$DROVER_CHKPT" append seen "$step"
  echo "$step" >>log
  if [ "$step" = c ] && [ ! -e go ]; then cut -d' ' -f5 /proc/$$/stat >group; sleep 600; fi
  "$DROVER_CHKPT" next >/dev/null
  "$DROVER_CHKPT" save
done
"$DROVER_CHKPT" get SEEN
`,
  );
  const hanging = async () => {
    const group = await until(() => folder.lines("group")[0]);
    folder.write("go", "");
    return Number(group);
  };
  return { folder, hanging };
}

test("after drover is killed, the job goes on from its last saved step", async () => {
  const { folder, hanging } = steppingJob();
  const first = run(folder);
  await hanging();
  first.child.kill("SIGKILL");
  await first;
  expect(await run(folder)).toMatchObject({ code: 0, stdout: "a\nb\nc\nd\n" });
  expect(folder.lines("log").join("")).toBe("abccd");
});

test("after the job is killed, a retry goes on from its last saved step", async () => {
  const { folder, hanging } = steppingJob("RetryCount = 1");
  const running = run(folder);
  process.kill(-await hanging(), "SIGKILL");
  expect(await running).toMatchObject({ code: 0, stdout: "a\nb\nc\nd\n" });
  expect(folder.lines("log").join("")).toBe("abccd");
});

test("--skip-rescue and changed JobSteps begin anew", async () => {
  const job = (steps) =>
    `JobType = "Checkpointable"; JobSteps = ${steps}; Executable = "/bin/sh";
    Arguments = "-c '$DROVER_CHKPT next; $DROVER_CHKPT save; false'"`;
  const folder = scratch({ "job.jdl": job(5) });
  const steps = [await run(folder), await run(folder), await run(folder, "--skip-rescue")];
  folder.write("job.jdl", job(6));
  expect([...steps, await run(folder)].map(({ stdout }) => stdout).join("")).toBe("1\n2\n1\n1\n");
});

test("values stay text, load goes back, and processes may append at once", async () => {
  const folder = scratch({
    "job.jdl": 'JobType = "Checkpointable"; JobSteps = 1; Executable = "use"; InputSandbox = "use"',
    "use": `#!/bin/sh
c=$DROVER_CHKPT
$c get v || echo unset
$c set v --help; $c save; $c set v '007 "x"'; $c save; $c set v lost
$c load; $c get v; $c load 1; $c get v; $c load 2 || echo none
for i in 1 2 3 4; do $c append n $i & done; wait; $c get n | wc -l
$c next || echo end
`,
  });
  expect((await run(folder)).stdout).toBe('unset\n007 "x"\n--help\nnone\n4\nend\n');
  expect(await folder.drover(["checkpoint", "current"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("only inside"),
  });
});

test("parts start with the PreJob's values, and the PostJob reads theirs through the library", async () => {
  const shell = (text) => `Executable = "/bin/sh"; Arguments = "-c 'c=$DROVER_CHKPT; ${text}'";`;
  const folder = scratch({
    "job.jdl": `JobType = "Partitionable"; JobSteps = {x, y}; ${shell("$c append v $($c current); $c save")}
      PreJob = [${shell("$c set v 1; $c save")}];
      PostJob = [JobType = "Checkpointable"; Executable = "${process.execPath}"; Arguments = "merge.ts"; InputSandbox = "merge.ts"]`,
    "merge.ts": `import { checkpoint } from "${ROOT}/src/api/index.ts";
      for (let step = checkpoint.current(); step !== undefined; step = checkpoint.next()) {
        console.log(checkpoint.get("v", { part: Number(step) }).join());
      }`,
  });
  expect(await run(folder)).toMatchObject({ code: 0, stdout: "1,x\n1,y\n" });
});

test("any state reads back as it was written", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("1", "-0", "007", "1.50", "true", "error", "root"),
  )
    .filter((one) => !one.includes("\0"));
  const entry = fc.record({ name: text, values: fc.array(text, { minLength: 1 }) });
  const state = fc.record({
    stateId: text,
    jobSteps: fc.oneof(fc.integer({ min: 1 }), fc.array(text, { minLength: 1 })),
    currentStep: fc.nat(1),
    userData: fc.uniqueArray(entry, { selector: ({ name }) => name.toLowerCase() }),
  });
  fc.assert(fc.property(state, (one) => void expect(parseCheckpoint(printCheckpoint(one), "state")).toEqual(one)), {
    seed: 1,
  });
});

test("a stored state can be read, and the last hundred are kept", () => {
  const state = readState(`${ROOT}/test/fixtures/checkpoint.state`);
  expect(state).toMatchObject({
    jobSteps: ["a", "b", "c"],
    currentStep: 2,
    userData: [{ name: "rows", values: ["1800"] }],
  });
  const folder = scratch(
    Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`${at + 1}.state`, printCheckpoint(state)])),
  );
  saveState(folder.dir, state, "job");
  expect([readdirSync(folder.dir).length, folder.has("1.state"), savedState(folder.dir).stateId]).toEqual([
    100,
    false,
    "job/101",
  ]);
});
