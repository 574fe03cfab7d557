// Scripts that use the module as `drover init --python` writes it.
import { readFileSync } from "node:fs";
import { expect } from "bun:test";
import { ROOT, scratch } from "../support/drover.ts";

/** Debian's, which has SciPy and Dask. With -S it sees neither, nor cloudpickle. */
export const PYTHON = "/usr/bin/python3";
export const source = (name) => readFileSync(`${ROOT}/test/python/${name}`, "utf8");

export async function project(files) {
  const folder = scratch(files);
  expect((await folder.drover(["init", "--python"])).code).toBe(0);
  return {
    ...folder,
    python: (args, options) => folder.run([PYTHON, "-S", ...args], options),
    /** What a successful script printed. */
    async output(...args) {
      const { code, stdout, stderr } = await folder.run([PYTHON, "-S", ...args]);
      expect(code, stderr).toBe(0);
      return stdout;
    },
  };
}
