import { Buffer } from "node:buffer";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { expect, test } from "bun:test";
import fc from "fast-check";
import { nodeFolderName } from "../../../src/sites/jobs/ids.ts";
import { plainWords } from "../../../src/base/shell.ts";
import { DROVER, ROOT, scratch, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";

const run = (folder, more = [], options) => folder.drover(["run", "job.jdl", "--dir", "out", ...more], options);
const shell = (text) => `Executable = "/bin/sh"; Arguments = ${JSON.stringify(`-c '${text}'`)};`;

function examples() {
  const folder = scratch();
  cpSync(`${ROOT}/examples/jdl`, folder.dir, { recursive: true });
  return folder;
}

test.each([
  ["normal", "count.out", "4\n"],
  ["dag", "unique/unique.txt", "apple\nfig\npear\n"],
  ["collection", "first/result.txt", "pear\n"],
  ["parametric", "Node_9/square-9.txt", "81\n"],
  ["checkpointable", "sum.txt", "285\n"],
  ["partitionable", "postjob/total.txt", "285\n"],
])("the %s example runs without a warning", async (kind, file, content) => {
  const folder = examples();
  const { code, stderr } = await folder.drover(["run", `${kind}.jdl`]);
  expect([code, folder.read(`${kind}.jdl.output/${file}`)]).toEqual([0, content]);
  expect(stderr).toContain(`the outputs are in ${kind}.jdl.output`);
  expect(stderr).not.toMatch(/warning|\.jdl:\d/);
});

test("the interactive example reads drover's own input", async () => {
  expect(await examples().drover(["run", "interactive.jdl"], { input: "b\na\n" })).toMatchObject({
    code: 0,
    stdout: "a\nb\n",
  });
});

needs("script")("an Interactive job talks through a terminal, and StdOutput gets a copy", async () => {
  const folder = scratch({
    "job.jdl": `JobType = "Interactive"; ${
      shell(`while read w; do echo "got $w"; done`)
    } StdOutput = "log"; OutputSandbox = "log"`,
  });
  const line = `'${DROVER}' run job.jdl --dir out`;
  const { code, stdout } = await folder.run(["script", "-qec", line, "/dev/null"], { input: "one\ntwo\n\x04" });
  expect([code, folder.read("out/log")]).toEqual([0, "got one\ngot two\n"]);
  expect(stdout).toContain("got two");
});

// A Prologue makes the job take the script that sites run, where a simple job is started without it.
test.each(["", 'Prologue = "/bin/true";'])("a job sees the same folder, words and variables with %j", async (extra) => {
  const odd = "a b $(touch hacked) 'c'";
  const folder = scratch({
    "job.jdl": `${extra} Executable = "show"; Arguments = "'x  y' $A *.in"; InputSandbox = {"show", "${odd}.in"};
      Environment = {"A=1", "B='$A'", "C=\${A}x$toString $B $1 $OUTER$PMC_CPUS"}; StdInput = "${odd}.in"; StdOutput = "${odd}"; StdError = "${odd}"; OutputSandbox = "a*'"`,
    "show":
      `#!/bin/sh\nprintf '<%s>' "$@" "$B" "$C" "$DROVER_JOB_ID" "$GLITE_WMS_JOBID" $(wc -l <"$DROVER_NODEFILE") $(ls | wc -l); cat >&2`,
    [`${odd}.in`]: "input",
  });
  expect(await run(folder, [], { env: { OUTER: "o" } })).toMatchObject({ code: 0 });
  expect(readdirSync(folder.path("out"))).toEqual([odd]);
  expect(folder.read(`out/${odd}`)).toBe(`<x  y><1><${odd}.in><$A><1x $A $1 o1><job><job><1><3>input`);
});

test("words that are split without a shell are those that /bin/sh gives", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."aa= \t''\"\"$\\*~#é\n") });
  const plain = fc.sample(text, { seed: 1, numRuns: 20_000 }).filter(plainWords);
  const input = plain.map((one) => `set -- ${one}\nfor w; do printf '<%s>' "$w"; done; printf '\\0'\n`).join("");
  const { stdout } = await scratch().run(["/bin/sh"], { input });
  expect(plain.length).toBeGreaterThan(1000);
  expect(stdout.split("\0").slice(0, -1)).toEqual(
    plain.map((one) => plainWords(one).map((word) => `<${word}>`).join("")),
  );
});

test("a script saved with CRLF is named as the cause", async () => {
  const folder = scratch({
    "job.jdl": 'Executable = "s"; InputSandbox = "s"; ShallowRetryCount = 0',
    "s": "#!/bin/sh\r\n",
  });
  expect((await run(folder)).stderr).toContain("CRLF");
});

test("a script without #! runs, a program is found on PATH, and variables expand", async () => {
  const folder = scratch({
    "job.jdl":
      `Type = "Collection"; Nodes = {[Executable = "bare"; InputSandbox = "bare"], [Executable = "echo"; Arguments = "b"],
      [Executable = "printenv"; Arguments = "B"; Environment = {"A=c", "B=\${A}d"}]}`,
    "bare": "echo a",
  });
  expect((await run(folder)).stdout.split("\n").sort()).toEqual(["", "a", "b", "cd"]);
});

test("outputs are delivered whatever the exit code, and what a link points to stays where it is", async () => {
  const folder = scratch({ "data/kept": "mine" });
  folder.write(
    "job.jdl",
    `${shell(`mkdir a b; echo 1 >a/x; echo 2 >b/x; echo 3 >y; ln -s y z; ln -s ${folder.path("data")} d; exit 3`)}
    OutputSandbox = {"*/x", "y", "z", "d/kept", "absent"}; OutputSandboxBaseDestURI = "file://${
      folder.path("copy")
    }"; RetryCount = 2`,
  );
  const { code, stderr } = await run(folder);
  expect([code, stderr.includes("trying again")]).toEqual([1, false]);
  expect(stderr).toContain("the output absent is missing");
  expect(["out/a/x", "out/b/x", "out/y", "out/z", "out/kept", "data/kept", "copy/y"].map(folder.read).join(""))
    .toBe("1\n2\n3\n3\nminemine3\n");
});

test.each([
  ["Prologue", "", 4],
  ["Prologue", "ShallowRetryCount = -1; RetryCount = 1", 2],
  ["Epilogue", "", 1],
  ["Epilogue", "RetryCount = 2", 3],
])("a failing %s with %j is tried %d times, each in a new folder", async (hook, counts, attempts) => {
  const folder = scratch({
    "job.jdl": `Executable = "/bin/true"; InputSandbox = "hook"; ${hook} = "hook"; ${counts}`,
    "hook": "#!/bin/sh\nls; touch left; exit 5",
  });
  const { code, stdout, stderr } = await run(folder);
  expect([code, stdout]).toEqual([1, "hook\n".repeat(attempts)]);
  expect(stderr).toContain(`the ${hook} exited with code 5`);
});

test("CPUTime ends a job, and a missing program is named", async () => {
  const folder = scratch({
    "job.jdl": `Type = "Collection"; ShallowRetryCount = 0;
      Nodes = {[Executable = "/bin/sleep"; Arguments = "600"; CPUTime = 1], [Executable = "/no/such"]}`,
  });
  const { stderr } = await run(folder);
  expect(stderr).toMatch(/failed: Node_0 .*timed out after 1s/);
  expect(stderr).toMatch(/failed: Node_1 .*\/no\/such was not found/);
});

const producing = (text) =>
  `Type = "DAG"; Nodes = [make = [Description = [${shell(text)} OutputSandbox = {"sub/*", "other"}]];
    use = [Description = [Executable = "/bin/ls"; InputSandbox = root.nodes.make.OutputSandbox[0]]]]; Dependencies = {make, use}`;

test("a node takes just the files of the entry that it names", async () => {
  const folder = scratch({ "job.jdl": producing("mkdir sub; touch sub/a sub/b other") });
  expect(await run(folder)).toMatchObject({ code: 0, stdout: "a\nb\n" });
});

test("a file that was not produced fails its consumer at once", async () => {
  const { code, stderr } = await run(scratch({ "job.jdl": producing("touch other") }));
  expect([code, stderr.includes("trying again")]).toEqual([1, false]);
  expect(stderr).toMatch(/failed: use .*node make did not produce sub\/\*/);
});

test("Max_Running_Nodes holds nodes back, and a failure blocks only its descendants", async () => {
  const folder = scratch();
  const nodes = [..."abcdef"].map((name) => `${name} = [Description = []];`).join("");
  folder.write(
    "job.jdl",
    `Type = "DAG"; Max_Running_Nodes = 1; Nodes = [${nodes}]; Dependencies = {{a, b}, {b, c}, {d, e}};
    ${shell(`cd ${folder.dir}; mkdir busy && sleep 0.05 && rmdir busy && [ $DROVER_JOB_ID != a ]`)}`,
  );
  expect((await run(folder, ["-j", "4", "--host-cpus", "4"])).stderr).toContain("3 done, 1 failed, 2 blocked");
});

test("a killed run resumes, and repeats only what had not finished", async () => {
  const folder = scratch();
  folder.write(
    "job.jdl",
    `JobType = "Parametric"; Parameters = 6; OutputSandbox = "v";
    ${
      shell(
        `echo _PARAM_ | tee v >>${folder.path("log")}; [ _PARAM_ != 3 ] || [ -e ${folder.path("go")} ] || sleep 600`,
      )
    }`,
  );
  const first = run(folder, ["-j", "1"]);
  await until(() => folder.lines("log").includes("3") && folder.lines("job.jdl.rescue").length === 3);
  first.child.kill("SIGKILL");
  await first;
  folder.write("go", "");
  expect((await run(folder, ["-j", "1"])).stderr).toContain("6 done (3 earlier)");
  expect(folder.lines("log").sort().join("")).toBe("0123345");
  expect(readdirSync(folder.path("out")).sort().map((node) => folder.read(`out/${node}/v`)).join("")).toBe(
    "0\n1\n2\n3\n4\n5\n",
  );
});

test("a job that no host suits is refused, unless its requirements are ignored", async () => {
  const folder = scratch({ "job.jdl": 'Executable = "/bin/true"; Requirements = other.GlueCEInfoLRMSType == "lsf"' });
  const { code, stderr } = await run(folder);
  expect([code, folder.has("out")]).toEqual([2, false]);
  expect(stderr).toMatch(/no compatible resources for job\n.*other.GlueCEInfoLRMSType == "lsf" is false/);
  expect(await run(folder, ["--ignore-requirements"])).toMatchObject({ code: 0 });
});

test("graph and plan take a JDL file whose inputs are absent", async () => {
  const folder = examples();
  rmSync(folder.path("words.txt"));
  expect((await folder.drover(["graph", "dag.jdl"])).stdout).toContain('"sort" -> "unique"');
  const { stdout } = await folder.drover(["plan", "dag.jdl", "--nodes", "1", "--task-runtime", "10s"]);
  expect(stdout).toMatch(/^1 +20s/m);
});

test("any node name is one word and one folder inside --dir", () => {
  const name = fc.oneof(
    fc.string({ unit: "binary", maxLength: 300, size: "max" }),
    fc.string({ unit: fc.constantFrom(..."./%2E a") }),
  );
  fc.assert(
    fc.property(name, name, (one, other) => {
      expect(nodeFolderName(one)).toMatch(/^[^./\s\0][^/\s\0]*$/);
      expect(Buffer.byteLength(nodeFolderName(one))).toBeLessThanOrEqual(255);
      expect(nodeFolderName(one) === nodeFolderName(other)).toBe(one === other);
    }),
    { seed: 1, numRuns: 500 },
  );
});
