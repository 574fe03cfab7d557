import { readdirSync, readFileSync } from "node:fs";
import { expect } from "bun:test";
import { liveProcess } from "../../src/base/proc.ts";
import { ROOT, scratch, until } from "../support/drover.ts";
import { LAUNCHERS, mpich } from "../support/mpi.ts";
import { NAMESPACES, needs } from "../support/needs.ts";
import { project, PYTHON, source } from "./support.ts";

const test = needs(PYTHON);
const mpiTest = needs(PYTHON, "mpiexec.mpich");
const leftovers = (folder) => readdirSync(folder.dir).filter((name) => /^\.?drover-|\.setup/.test(name));

test("the executor behaves as ProcessPoolExecutor does, with the standard library alone", async () => {
  const folder = await project({ "cases.py": source("cases.py") });
  const { code, stderr } = await folder.python(["cases.py"], { env: { TMPDIR: folder.dir } });
  expect(code, stderr).toBe(0);
  expect(stderr).not.toContain("drover:");
  expect(leftovers(folder)).toEqual([]);
});

mpiTest("it behaves the same on MPI ranks", async () => {
  const folder = await project({ "cases.py": source("cases.py") });
  const { code, stderr } = await folder.python(["cases.py", "Shared"], { env: { LAUNCHER: mpich(2).join(" ") } });
  expect(code, stderr).toBe(0);
  expect(leftovers(folder)).toEqual([]);
});

test("a script with no guard goes on only once, and its workers have its variables", async () => {
  const folder = await project({
    "plain.py": `import drover, random
print("start", flush=True)
secret = random.random()
def tell():
    print("called")
    return secret
with drover.Executor() as ex:
    def twice(x): return 2 * x
    print(ex.submit(twice, ex.submit(tell)).result() == 2 * secret)
`,
  });
  expect(await folder.output("plain.py")).toBe("start\ncalled\nTrue\n");
});

test("workers run the script as it was, even if it has no suffix and is edited under the run", async () => {
  const folder = await project({
    fit: `import drover
def answer(): return "old"
if __name__ == "__main__":
    with drover.Executor(1, max_tasks_per_child=1) as ex:
        with open(__file__, "w") as file: file.write("def answer(: half an edit")
        print(ex.submit(answer).result(), ex.submit(answer).result())
`,
  });
  expect(await folder.output("fit")).toBe("old old\n");
});

test("calls get the folder and variables that the script has at its first call", async () => {
  const folder = await project({
    "sub/own/file": "",
    "moved.py": `import drover, os
def where(): return os.path.basename(os.getcwd()), os.environ["CASE"]
if __name__ == "__main__":
    with drover.Executor(1) as ex:
        os.chdir("sub")
        os.environ["CASE"] = "late"
        print(*ex.submit(where).result())
        print(*ex.options(cwd=os.path.abspath("own"), env={"CASE": "given"}).submit(where).result())
`,
  });
  expect(await folder.output("moved.py")).toBe("sub late\nown given\n");
});

test("what compiled code prints arrives with its call, even before a crash", async () => {
  const folder = await project({
    "native.py": `import ctypes, drover, os
def say(text, crashes):
    ctypes.CDLL(None).printf(text)
    if crashes: os._exit(1)
if __name__ == "__main__":
    with drover.Executor(1) as ex:
        ex.submit(say, b"last words\\n", True).exception()
        ex.submit(say, b"half a line", False).result()
`,
  });
  const { stdout, stderr } = await folder.python(["native.py"], { env: { PYTHONUNBUFFERED: "" } });
  expect(stdout.trim(), stderr).toBe("last words\nhalf a line");
});

test("a function with no file needs cloudpickle, and says so", async () => {
  const folder = await project({});
  const script = "import drover\ndef f(): return 7\nprint(drover.Executor(1).submit(f).result())";
  expect((await folder.python(["-c", script])).stderr).toContain("f is not defined in a file, so sending it needs");
  expect((await folder.run([PYTHON, "-c", script])).stdout).toBe("7\n");
});

const STUDY = `import drover, os, sys
def step(x):
    print("step", x)
    with open("marks", "a") as marks: print(x, file=marks)
    if x == 2 and not os.path.exists("mended"): raise ValueError("no good")
    return x + 10
if __name__ == "__main__":
    with drover.Executor(name="study", flags=sys.argv[1:]) as ex:
        parts = [ex.submit(step, x) for x in (1, 1, 2)]
        total, echo = ex.submit(sum, parts), ex.command("echo said | tee -a marks")
    print(parts[0].id, total.exception() or total.result(), echo.result().stdout, end="")
`;

test("a named run can be looked at, and a second start runs only what is missing", async () => {
  const folder = await project({ "study.py": STUDY });
  const last = async (...flags) => (await folder.output("study.py", ...flags)).trim().split("\n").at(-1).split(" ");
  const [id, ...rest] = await last();
  expect(rest).toEqual(["no", "good", "said"]);
  expect((await folder.drover(["status", "study"])).stdout).toContain("ValueError: no good (study.py:5)");
  expect((await folder.drover(["logs", "study", id])).stdout).toContain("step 1");
  expect((await folder.drover(["report", "study"])).code).toBe(0);

  folder.write("mended", "");
  expect(await last()).toEqual([id, "34", "said"]);
  expect(await last()).toEqual([id, "34", "said"]);
  expect(folder.lines("marks").sort()).toEqual(["1", "1", "2", "2", "said"]);

  folder.write("study.py", STUDY.replace("x + 10", "x + 20"));
  expect((await folder.python(["study.py"])).stderr).toContain("use --rerun-changed");
  expect(await last("--rerun-changed")).toEqual([id, "64", "said"]);
});

test("the example runs", async () => {
  const folder = await project({ "search.py": readFileSync(`${ROOT}/examples/python/search.py`) });
  expect(await folder.output("search.py")).toBe("the minimum is at 2.2\n");
});

test("the manual's first script prints what it says", async () => {
  const page = readFileSync(`${ROOT}/docs/python.md`, "utf8");
  const folder = await project({ "melt.py": /```python\n([^]*?)```/.exec(page)[1] });
  expect(await folder.output("melt.py")).toBe(/\$ python3 melt.py\n([^]*?)```/.exec(page)[1]);
});

const HANGING = `import drover, os, subprocess, time
def hang():
    with open("pids.new", "w") as file: print(os.getppid(), os.getpid(), subprocess.Popen(["sleep", "300"]).pid, file=file)
    os.rename("pids.new", "pids")
    time.sleep(300)
if __name__ == "__main__":
    with drover.Executor(launcher=os.environ.get("LAUNCHER")) as ex:
        ex.submit(hang).result()
`;

for (const [it, signal, env] of [[test, "SIGKILL"], [test, "SIGINT"], [mpiTest, "SIGKILL", mpich(2).join(" ")]]) {
  it(`nothing is left when the script gets ${signal}${env ? " with ranks" : ""}`, async () => {
    const folder = await project({ "hang.py": HANGING });
    const run = folder.python(["hang.py"], { env: { TMPDIR: folder.dir, LAUNCHER: env } });
    await until(() => folder.has("pids"));
    run.child.kill(signal);
    await run;
    await until(() => folder.read("pids").trim().split(" ").every((pid) => !liveProcess(Number(pid))));
    await until(() => leftovers(folder).length === 0);
  });
}

mpiTest("a command may be an MPI program", async () => {
  const script = `import drover
with drover.Executor(2, flags=["--task-launcher", "mpiexec.mpich -n {ranks}"]) as ex:
    ranks = ex.command("echo $PMI_RANK", ranks=2, timeout="1h", after=[ex.submit(abs, 1)])
print("ranks", *sorted(ranks.result().stdout.split()))`;
  expect(await (await project({ "mpi.py": script })).output("mpi.py")).toEndWith("ranks 0 1\n");
});

for (const { name, program, compiler } of LAUNCHERS) {
  needs(PYTHON, program, compiler)(
    `a command's four ranks are one world of ${name}, with no launcher given`,
    async () => {
      const folder = await project({
        "world.py": `import drover, sys
with drover.Executor(flags=["--host-cpus", sys.argv[1]]) as ex:
    run = ex.command(["./member", "m"], ranks=4, timeout="1h", after=[ex.submit(abs, 1)])
print(run.exception() or sorted(line.split()[1:3] for line in run.result().stdout.splitlines()))`,
      });
      await folder.run([compiler, `${ROOT}/test/engine/resources/member.c`, "-o", "member"]);
      const env = { OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" };
      const { stdout, stderr } = await folder.python(["world.py", "4"], { env });
      expect(stdout, stderr).toEndWith("[['0', '4'], ['1', '4'], ['2', '4'], ['3', '4']]\n");
      expect(await folder.output("world.py", "3")).toContain("fits no host: it asks for 4 CPUs");
    },
  );
}

test("--rerun may name a call that the script makes late, and --only is refused", async () => {
  const folder = await project({
    "late.py": `import drover, sys, time
with drover.Executor(1, name="late", flags=sys.argv[1:]) as ex:
    for line in "echo a >>marks", "echo b >>marks":
        time.sleep(0.2)
        future = ex.command(line)
        future.result()
print(future.id)`,
  });
  const id = (await folder.output("late.py")).trim();
  await folder.output("late.py", "--rerun", id);
  expect(folder.lines("marks")).toEqual(["a", "b", "b"]);
  expect((await folder.python(["late.py", "--rerun", "nothing"])).stderr).toContain("--rerun: no task has the id");
  expect((await folder.python(["late.py", "--only", id])).stderr).toContain("--only cannot go with a Python script");
});

mpiTest("under a launcher only the first copy of the script goes on", async () => {
  const script = "import drover\nwith drover.Executor(1) as ex: print(ex._max_workers, ex.submit(abs, -7).result())";
  const folder = await project({ "ranks.py": script });
  const { code, stdout, stderr } = await folder.run([...mpich(3), PYTHON, "-S", "ranks.py"]);
  expect([code, stdout], stderr).toEqual([0, "3 7\n"]);
});

needs(PYTHON, NAMESPACES, "ip")("`join` and a second copy of the script work for an elastic run", async () => {
  const folder = await project({
    "meet.py": `import drover, glob, os, time
def meet(n):
    open(f"here{n}", "w").close()
    while len(glob.glob("here*")) < 3: time.sleep(0.01)
    return os.getppid()
with drover.Executor(1, name="wide", elastic=True) as ex: print(len(set(ex.map(meet, range(3)))))
`,
  });
  const line = `ip link set lo up; "$0" join wide -j 1 & joined=$!; ${PYTHON} -S meet.py & copy=$!
    ${PYTHON} -S meet.py && wait $copy && wait $joined`;
  const { code, stdout, stderr } = await folder.run(["unshare", "-n", "sh", "-c", line, `${ROOT}/dist/drover`]);
  expect([code, stdout], stderr).toEqual([0, "3\n"]);

  const alone = `ip link set lo up; exec "$0" join wide --idle-timeout 0.1s`;
  const late = await folder.run(["unshare", "-n", "sh", "-c", alone, `${ROOT}/dist/drover`]);
  expect([late.code, late.stderr]).toEqual([75, expect.stringContaining("no script has been running wide")]);
});

needs(PYTHON, NAMESPACES, "ip")("a second copy of the script takes over, and repeats no finished call", async () => {
  const folder = await project({
    "relay.py": `import drover, os, sys, time
def step(n):
    with open("marks", "a") as marks: print(n, file=marks)
    return n
with drover.Executor(1, name="relay", elastic=True) as ex:
    first = ex.submit(step, 1).result()
    if sys.argv[1] == "first":
        open("led", "w").close()
        ex._client.process.terminate()
        sys.exit()
    print(first + ex.submit(step, 2).result())
`,
  });
  const line = `ip link set lo up; ${PYTHON} -S relay.py first & until [ -e led ]; do sleep 0.02; done
    ${PYTHON} -S relay.py second; wait`;
  const { stdout, stderr } = await folder.run(["unshare", "-n", "sh", "-c", line]);
  expect([stdout, folder.lines("marks")], stderr).toEqual(["3\n", ["1", "2"]]);
});

test("`init --python` keeps a file that is not its own", async () => {
  const folder = scratch({ "drover.py": "mine" });
  expect((await folder.drover(["init", "--python"])).code).toBe(2);
  expect(folder.read("drover.py")).toBe("mine");
});

test("pip installs the module from the checkout, with no network", async () => {
  const folder = scratch();
  const installed = await folder.run([PYTHON, "-B", "-m", "pip", "install", "--no-index", "--target", "site", ROOT]);
  expect(installed.code, installed.stderr).toBe(0);
  expect(folder.has("site/drover/py.typed")).toBe(true);
  const env = { PYTHONPATH: "site", PATH: `${ROOT}/dist` };
  const script = "import drover; print(drover.Executor(1).submit(abs, -7).result())";
  expect((await folder.run([PYTHON, "-S", "-c", script], { env })).stdout).toBe("7\n");
});
