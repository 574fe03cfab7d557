// Builds the modules that tests run.
import asc from "assemblyscript/asc";
import { ROOT } from "../../support/drover.ts";

export async function build(entry, readFile) {
  let binary;
  const flags = ["--outFile", "out.wasm", "--use", "abort=", "--enable", "simd", "--baseDir", ROOT];
  const { error, stderr } = await asc.main([entry, ...flags], { readFile, writeFile: (_, bytes) => binary = bytes });
  if (error) throw new Error(stderr.toString());
  return binary;
}

export const buildText = (text) => build("text.ts", (name) => name === "text.ts" ? text : null);

export const PROBE = await build("test/runners/wasi/probe.as.ts");
