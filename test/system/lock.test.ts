import { expect, test } from "bun:test";
import { lutimesSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import process from "node:process";
import { liveProcess } from "../../src/base/proc.ts";
import { isLocked, tryLock } from "../../src/system/lock/lock.ts";
import { DROVER, ROOT, scratch, until } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const IMPORTS = `
  import { readFileSync, writeFileSync } from "node:fs";
  import { LinkFolder, RecordFile } from "${ROOT}/src/system/lock/formats.ts";
  import { livenessOf } from "${ROOT}/src/system/lock/holder.ts";
  import { Lock } from "${ROOT}/src/system/lock/lock.ts";
  const lock = new Lock(process.argv[2] === "record" ? new RecordFile("owner") : new LinkFolder("links"));
  while (lock.take((holder) => livenessOf(holder, 60) !== "dead")) await Bun.sleep(1);`;

test.each(["record", "links"])("processes take turns, also after a holder is killed (%s)", async (format) => {
  const folder = scratch({
    "links/.keep": "",
    "count": "0",
    "hold.ts": `${IMPORTS} writeFileSync("held", ""); await Bun.sleep(1e5);`,
    "count.ts": `${IMPORTS}
      const count = Number(readFileSync("count", "utf8"));
      await Bun.sleep(20);
      writeFileSync("count", String(count + 1));
      lock.release();`,
  });
  const holder = folder.run([process.execPath, "hold.ts", format]);
  await until(() => folder.has("held"));
  const others = [1, 2, 3, 4].map(() => folder.run([process.execPath, "count.ts", format]));
  holder.child.kill("SIGKILL");
  expect((await Promise.all(others)).map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(folder.read("count")).toBe("4");
});

test("links are read and written as release 0.1.0 does, so that each keeps the other out", () => {
  const path = scratch().path("lock");
  const self = `${hostname()},${readlinkSync("/proc/self/ns/pid")} ${process.pid} ${liveProcess(process.pid).started}`;
  mkdirSync(path);
  symlinkSync(self, `${path}/7`);
  expect(tryLock(path)).toBeUndefined();
  symlinkSync("free", `${path}/8`);
  const release = tryLock(path);
  expect([readdirSync(path), readlinkSync(`${path}/9`)]).toEqual([["9"], self]);
  release();
  expect(readlinkSync(`${path}/10`)).toBe("free");
});

test("a holder on another host counts until it has been silent for two minutes", () => {
  const path = scratch().path("lock");
  mkdirSync(path);
  symlinkSync("elsewhere,pid:[1] 7 100", `${path}/1`);
  const lockedAfter = (seconds) => {
    lutimesSync(`${path}/1`, 0, Date.now() / 1000 - seconds);
    return isLocked(path);
  };
  expect([lockedAfter(60), lockedAfter(121)]).toEqual([true, false]);
});

needs("strace")("where an exclusive flock needs a writable descriptor, as on NFS, it gets one", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c '! flock -n w.dag true'\n" });
  const asOnNfs = ["strace", "-o", "trace", "-e", "flock,open,openat", "-e", "inject=flock:error=EBADF:when=1"];
  expect((await folder.run([...asOnNfs, DROVER, "w.dag"])).code).toBe(0);
  expect(folder.read("trace")).toMatch(/EBADF.*\n.*"w.dag", O_RDWR.*\nflock.*= 0/);
});
