// Finds a table's header and separator. Neither can be told from the first line: it may be a title, and
// `a;b;mass, kg, dry` has as many commas as semicolons. The names that the command uses and the rows below settle it.
import { CsvError, type Options, parse } from "csv-parse/sync";

const DELIMITERS = [",", ";", "\t"];
const SAMPLE_CHARACTERS = 1 << 20;
const SAMPLE_ROWS = 100;

export const CSV_OPTIONS: Options = {
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  relax_quotes: true,
  trim: true,
};

export interface TableHeader {
  readonly delimiter: string;
  /** The rows above the header that are not empty. */
  readonly titleRows: number;
}

interface Candidate extends TableHeader {
  /** Compared from the left; more is likelier. */
  readonly score: readonly number[];
}

function filledCells(row: readonly string[]): number {
  return row.filter((cell) => cell !== "").length;
}

function firstRows(text: string, delimiter: string): string[][] {
  const rows: string[][] = [];
  const keep = (row: string[]): undefined => void (filledCells(row) > 0 && rows.push(row));
  try {
    parse(text.slice(0, SAMPLE_CHARACTERS), { ...CSV_OPTIONS, delimiter, on_record: keep, to_line: SAMPLE_ROWS });
  } catch (error) {
    // A wrong separator or the end of the sample can split a quoted cell. A real fault is reported by the full read.
    if (!(error instanceof CsvError)) throw error;
  }
  return rows;
}

/** Whether there are rows below this one, and all have its cells. Spreadsheets add empty ones at the end. */
function fitsRowsBelow(rows: readonly string[][], at: number): boolean {
  const [header = [], ...below] = rows.slice(at);
  const lastName = header.findLastIndex((cell) => cell !== "");
  return below.length > 0 &&
    below.every((row) => row.length > lastName && row.findLastIndex((cell) => cell !== "") < header.length);
}

function candidateFor(text: string, delimiter: string, wanted: ReadonlySet<string>): Candidate {
  const rows = firstRows(text, delimiter);
  const matches = rows.map((row) => row.filter((cell) => wanted.has(cell.trim().toLowerCase())).length);
  let at = matches.findIndex((count) => count > 0);
  if (at < 0) {
    // With no name to go by, a title is a row of one cell above a table of several columns.
    const wide = rows.findIndex((row) => filledCells(row) > 1);
    const hasIndexColumn = rows[0]?.[0] === "" && fitsRowsBelow(rows, 0);
    at = wide > 0 && !hasIndexColumn && fitsRowsBelow(rows, wide) ? wide : 0;
  }
  const columns = rows[at]?.length ?? 0;
  return {
    delimiter,
    titleRows: at,
    score: [matches[at] ?? 0, Number(columns > 1 && fitsRowsBelow(rows, at)), columns],
  };
}

function compare(left: Candidate, right: Candidate): number {
  return right.score.map((value, at) => value - left.score[at]!).find((difference) => difference !== 0) ?? 0;
}

/** `declared` is the separator from a `sep=` line. */
export function findHeader(text: string, columnsUsed: readonly string[], declared?: string): TableHeader {
  const wanted = new Set(columnsUsed.map((name) => name.toLowerCase()));
  return (declared ? [declared] : DELIMITERS).map((each) => candidateFor(text, each, wanted)).sort(compare)[0]!;
}
