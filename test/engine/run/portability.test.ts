import { expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { inModes, LOCAL, MPICH, numbered, OPEN_MPI } from "./modes.ts";

const DENO = [join(ROOT, "node_modules/.bin/deno"), "run", "-A", join(ROOT, "src/main.ts")];
const GLIBC = /\/(ld-linux[^/]*|lib(c|m|dl|pthread)\.so\.\d+)$/;
const librariesOf = (program) => execFileSync("ldd", [program], { encoding: "utf8" }).match(/\/\S+/g);

test("the file needs no library but glibc", () => {
  expect(librariesOf(DROVER).filter((library) => !GLIBC.test(library))).toEqual([]);
});

needs(NAMESPACES)(
  "it runs in a chroot with just glibc and the tasks: no shell, /dev or /tmp",
  async () => {
    const folder = scratch({
      "w.dag": `${numbered(40, (at) => `TASK t${at} /bin/echo -n x\nEDGE t${at} big`)}
      TASK big -F copy=forwarded /bin/dd if=input of=copy status=none
      TASK print -m 100 /bin/dd if=forwarded status=none\nEDGE big print`,
      input: "y".repeat(3_000_000),
    });
    for (const program of ["/bin/echo", "/bin/dd"]) {
      for (const file of [program, ...librariesOf(program)]) cpSync(file, folder.path(file), { dereference: true });
    }
    for (const file of librariesOf(DROVER)) cpSync(file, folder.path(file), { dereference: true });
    cpSync(DROVER, folder.path("drover"));
    mkdirSync(folder.path("proc"));
    for (const options of [[], ["-s", "--strict-limits", "-r", "/again"]]) {
      folder.write("forwarded", "");
      const { code, stdout, stderr } = await folder.run([
        "unshare",
        "--mount-proc=/proc",
        "--root=.",
        "/drover",
        "w.dag",
        ...options,
      ]);
      expect(code, stderr).toBe(0);
      expect(stdout === "x".repeat(40) + folder.read("input")).toBe(true);
    }
  },
);

inModes("the source runs a DAG under Deno", [LOCAL, MPICH, OPEN_MPI], async (command) => {
  const folder = scratch({
    "w.dag": `${numbered(40, (at) => `TASK t${at} true\nEDGE t${at} a`)}
      TASK a -m 100 -f P=all sh -c 'seq 100000 >&$P; ulimit -v'\nTASK b tail -n 1 all\nTASK c false\nEDGE a b`,
  });
  const underDeno = command.flatMap((word) => word === DROVER ? DENO : word);
  const { code, stdout, stderr } = await folder.run([...underDeno, "w.dag", "--strict-limits"]);
  expect([code, stdout], stderr).toEqual([1, "102400\n100000\n"]);
  expect(folder.lines("w.dag.rescue")).toHaveLength(42);
});
