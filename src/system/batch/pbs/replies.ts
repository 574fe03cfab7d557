// The text that `qstat -f` and `pbsnodes` print.

/** Attributes by lower-case name. The heading is under the empty name. */
export type PbsBlock = Map<string, string>;

/** Reads a heading followed by indented `name = value` lines. Long values go on after a line break and a tab. */
export function parseBlocks(text: string): PbsBlock[] {
  const blocks: PbsBlock[] = [];
  for (const line of text.replace(/\n\t(?![\w.]+ = )/g, "").split("\n")) {
    const attribute = /^\s+([\w.]+) = (.*)$/.exec(line);
    if (attribute) blocks.at(-1)?.set(attribute[1]!.toLowerCase(), attribute[2]!.trim());
    else if (/^\S/.test(line)) blocks.push(new Map([["", line.replace(/^(Job Id|Queue):/i, "").trim()]]));
  }
  return blocks;
}

/** From a size such as `1048576kb`. Without a prefix it is in bytes. */
export function megabytesOf(size = ""): number {
  const [, count = 0, unit = ""] = /^(\d+)([kmgt]?)/i.exec(size) ?? [];
  return Math.floor(Number(count) * 1024 ** (["", "k", "m", "g", "t"].indexOf(unit.toLowerCase()) - 2));
}
