// drover under the limits, names and settings that a login node or a batch job may hand it.
import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { bash } from "../runners/process/support.ts";
import { user } from "../sites/jobs/support.ts";
import { scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const TOUCH = { "w.dag": "TASK a touch ran\n" };

test.each(["-v 1048576", "-v 2097152", "-d 2097152", "-v 3000000"])("a run works under ulimit %s", async (limit) => {
  const folder = scratch({
    "w.dag": `TASK a sh -c 'ulimit ${limit.slice(0, 2)}; env | grep -E "ARENA|BUN_JSC|RESTART"'\n`,
  });
  const { code, stdout, stderr } = await bash(folder, `ulimit ${limit}; $DROVER w.dag`, { MALLOC_ARENA_MAX: "2" });
  expect([code, stdout], stderr).toEqual([0, `${limit.slice(3)}\nMALLOC_ARENA_MAX=2\n`]);
});

test("nohup still holds under a low limit", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c 'kill -HUP $PPID; sleep 0.1'\n" });
  const { code, stderr } = await bash(folder, "ulimit -v 2097152; nohup $DROVER w.dag");
  expect(code, stderr).toBe(0);
});

test.each([["-v", "500000", "--version", 1048576], ["-d", "2000000", "run <(echo true)", 2621440]])(
  "ulimit %s %s is named in one line for %s",
  async (flag, limit, command, needed) => {
    const { code, stderr } = await bash(scratch(), `ulimit ${flag} ${limit}; $DROVER ${command}`);
    expect(stderr).toMatch(new RegExp(`^drover: ulimit ${flag} is ${limit}, .*ulimit ${flag} ${needed}.\n$`));
    expect(code).toBe(2);
  },
);

test("a run that inherits SIGCHLD as ignored sees its tasks end", async () => {
  const { code, stderr } = await bash(scratch({ "w.dag": "TASK a false\n" }), "trap '' CHLD; exec $DROVER w.dag");
  expect(stderr).toMatch(/failed: a .*exit code 1/);
  expect(code).toBe(1);
});

test.each([
  ["an argument", "$DROVER sweep --name s --values v=$odd -- touch {v}"],
  ["an argument", "$DROVER w.dag -o $odd"],
  ["the name of the working folder", "mkdir $odd; cd $odd; $DROVER submit ../w.dag"],
  ["the name of the working folder", "mkdir $odd; cd $odd; $DROVER run --format jdl ../w.dag"],
  ["the name of a folder on PATH", "mkdir $odd; PATH=$PWD/$odd:$PATH $DROVER w.dag"],
  ["a variable", "DROVER_HOME=$odd $DROVER submit w.dag"],
])("%s that is not UTF-8 is refused: %s", async (what, script) => {
  const folder = scratch(TOUCH);
  const { code, stderr } = await bash(
    folder,
    `odd=$'caf\\351'; ${script}; code=$?; rmdir $odd ../$odd 2>&-; exit $code`,
  );
  expect(stderr).toMatch(new RegExp(String.raw`^drover: ${what} is not UTF-8: \S*caf\\351; `));
  expect([code, readdirSync(folder.dir)]).toEqual([2, ["w.dag"]]);
});

test("a DAG runs, forwards and runs again in a folder whose name is not UTF-8", async () => {
  const folder = scratch({
    "w.dag": `TASK a --cwd sub -F part=all own\nTASK b --reads all --writes copy cp all copy\nEDGE a b\n`,
  });
  const script = String.raw`set -e; odd=$'caf\351'; mkdir -p $odd/sub; cd $odd; touch all
    printf '#!/bin/sh\necho $$ >part; echo said\n' >sub/own; chmod +x sub/own
    $DROVER ../w.dag -o out; $DROVER ../w.dag -o out --rerun a; $DROVER logs ../w.dag --all
    cmp all copy; wc -l <all; rm -r ../$odd; ls ..`;
  const { code, stdout, stderr } = await bash(folder, script);
  expect([code, stdout], stderr).toEqual([0, "said\n1\nw.dag\nw.dag.journal\nw.dag.rescue\n"]);
});

test("a real U+FFFD is an argument like any other, and a variable's name keeps its bytes", async () => {
  const script = String.raw`env $'N\351=v\351' $DROVER sweep --name s --values v=${"\ufffd"} -- env V={v}`;
  const { bytes } = await bash(scratch(), script);
  expect(bytes.toString("latin1").split("\n")).toEqual(expect.arrayContaining(["N\xe9=v\xe9", "V=\xef\xbf\xbd"]));
});

needs("mpiexec.mpich", "mpiexec.openmpi").each(["mpich", "openmpi"])(
  "a missing TMPDIR fails no task, with %s",
  async (mpi) => {
    const folder = scratch({ "w.dag": "TASK a --ranks 2 echo rank\nTASK b head -c 100000 /dev/zero\nEDGE a b\n" });
    const launcher = `mpiexec.${mpi} ${mpi === "openmpi" ? "--allow-run-as-root --oversubscribe" : ""} -n {ranks}`;
    // Below a file, so that not even root can make it.
    const env = { TMPDIR: folder.path("w.dag/tmp") };
    const { code, stdout, stderr } = await folder.drover(["w.dag", "--host-cpus=2", "--task-launcher", launcher], {
      env,
    });
    expect([code, stdout === `rank\nrank\n${"\0".repeat(100_000)}`], stderr).toEqual([0, true]);
  },
);

test("a job on this machine gets the user's limit on open files, and no variable with altered bytes", async () => {
  const folder = user({
    "j.jdl": '[Executable="j.sh"; InputSandbox={"j.sh"}; StdOutput="out"; OutputSandbox={"out"};]',
    "j.sh": "#!/bin/sh\nulimit -Sn; echo ${ODD-unset}\n",
  });
  const script =
    "ulimit -Sn 300; id=$(ODD=$'caf\\351' $DROVER submit j.jdl); $DROVER wait $id >&2; $DROVER output $id --dir got >&2";
  const { stderr } = await bash(folder, `${script}; find got -name out | xargs cat >seen`);
  expect(stderr).toContain("the variable ODD is not UTF-8");
  expect(folder.read("seen"), stderr).toBe("300\nunset\n");
});
