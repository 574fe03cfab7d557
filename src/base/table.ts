import { getBorderCharacters, table } from "table";

/** Users' text without the control characters that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => JSON.stringify(character).slice(1, -1).replace(/\p{Cc}/u, "?"));
}

/** Aligned columns with no borders and no final newline. */
export function formatTable(rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return "";
  return table(rows.map((row) => row.map(printable)), {
    border: getBorderCharacters("void"),
    columnDefault: { paddingLeft: 0, paddingRight: 2 },
    drawHorizontalLine: () => false,
  }).replace(/ +$/gm, "").trimEnd();
}
