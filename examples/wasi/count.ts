// count.wasm WORD FILE [RESULT]: how often a word stands in a file. In AssemblyScript:
//
//   npx asc count.ts --outFile count.wasm --use abort= --optimize
import { args, fail, open, READ, readAll, REPLACE, write } from "./system";

export function _start(): void {
  const words = args();
  if (words.length < 3) fail("usage: count.wasm WORD FILE [RESULT]");
  const count = readAll(open(words[2], READ)).split(words[1]).length - 1;
  write(words.length > 3 ? open(words[3], REPLACE) : 1, `${words[1]} ${count}\n`);
}
