// Runs the built file in scratch folders, as a user would.
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import { onTestFinished } from "bun:test";

export const ROOT = resolve(import.meta.dirname, "../..");
export const DROVER = join(ROOT, "dist/drover");

export const sleep = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));

/** Waits until `check` gives something truthy, and returns that. */
export async function until(check, seconds = 60) {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(0.02)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`still false after ${seconds}s: ${check}`);
}

/** Starts a program. The promise gives {code, signal, stdout, stderr, bytes} and carries the process as `.child`. */
export function start(argv, { cwd, env, input, seconds = 100 } = {}) {
  const child = spawn(argv[0], argv.slice(1), {
    cwd,
    env: { ...process.env, ...env },
    stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
    timeout: seconds * 1000,
    killSignal: "SIGKILL",
  });
  const out = [], err = [];
  child.stdout.on("data", (data) => out.push(data));
  child.stderr.on("data", (data) => err.push(data));
  child.stdin?.on("error", () => {}).end(input);
  const result = new Promise((done, fail) => {
    child.on("error", fail).on("close", (code, signal) => {
      const bytes = Buffer.concat(out);
      done({ code, signal, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err).toString() });
    });
  });
  return Object.assign(result, { child, stderrSoFar: () => Buffer.concat(err).toString() });
}

/** A folder that holds `files` and goes away with the test. Files that begin with `#!` are executable. */
export function scratch(files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "drover-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  const folder = {
    dir,
    path: (name) => join(dir, name),
    has: (name) => existsSync(join(dir, name)),
    read: (name) => readFileSync(join(dir, name), "utf8"),
    lines: (name) => folder.has(name) ? folder.read(name).split("\n").filter(Boolean) : [],
    write(name, content) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content);
      if (typeof content === "string" && content.startsWith("#!")) chmodSync(join(dir, name), 0o755);
    },
    run: (argv, options = {}) =>
      start(argv, { cwd: dir, ...options, env: { DROVER_HOME: join(dir, ".home"), ...options.env } }),
    drover: (args, options) => folder.run([DROVER, ...args], options),
  };
  for (const [name, content] of Object.entries(files)) folder.write(name, content);
  return folder;
}
