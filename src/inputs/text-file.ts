// Checks that an input file is UTF-8 text, and says what is wrong if it is not.
import { type Buffer, isUtf8 } from "node:buffer";
import { LONGEST_LINE_BYTES } from "../base/lines.ts";
import { type SizeLimit, sizeLimit } from "../base/read-file.ts";
import { type Problems, quoted } from "./problems.ts";

export const WORKFLOW_LIMIT: SizeLimit = sizeLimit(8 * 1024, "a workflow");

function linesOf(piece: Buffer): string[] {
  return piece.toString("latin1").split("\n");
}

/** `decoded` has U+FFFD in place of the bytes that are not UTF-8. */
export function notUtf8(decoded: string): string {
  const at = decoded.indexOf("\ufffd");
  const around = quoted(decoded.slice(Math.max(0, at - 20), at + 20).trim());
  return `the line is not valid UTF-8 at ${around}; save the file as UTF-8, and rename any file that it names likewise`;
}

/** Checks a piece from `wholeLinePieces`. Comments may hold any encoding, since nothing reads them. */
export function checkText(piece: Buffer, firstLine: number, problems: Problems, hasComments = true): void {
  if (firstLine === 1 && /^(\xff\xfe|\xfe\xff)/.test(piece.toString("latin1", 0, 2))) {
    throw problems.fatal(1, "the file is in UTF-16; save it as UTF-8");
  }
  const zero = piece.indexOf(0);
  if (zero >= 0) {
    const line = firstLine + linesOf(piece.subarray(0, zero)).length - 1;
    throw problems.fatal(line, "this is a binary file, not text (it has a NUL byte)");
  }
  if (piece.length === LONGEST_LINE_BYTES && !piece.includes(10)) {
    throw problems.fatal(firstLine, `the line is longer than ${LONGEST_LINE_BYTES >> 20} MiB, the limit`);
  }
  if (firstLine === 1 && /^[^\n]*\r[ \t]*[^\s]/.test(piece.toString("latin1", 0, 4096))) {
    throw problems.fatal(1, "lines end in a carriage return alone; save the file with LF or CRLF line ends");
  }
  if (isUtf8(piece)) return;
  for (let start = 0, line = firstLine; start < piece.length; line++) {
    const end = piece.indexOf(10, start) + 1 || piece.length;
    const bytes = piece.subarray(start, end);
    const isComment = hasComments && /^\s*#(?!@\s)/.test(bytes.toString());
    if (!isComment && !isUtf8(bytes)) problems.add(line, notUtf8(bytes.toString()));
    start = end;
  }
}
