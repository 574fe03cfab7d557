// Reads a table of parameters as spreadsheets save it.
import { CsvError, parse } from "csv-parse/sync";
import { type Buffer, isUtf8 } from "node:buffer";
import { Refusal } from "../../base/errors.ts";
import { readToEnd, sizeLimit } from "../../base/read-file.ts";
import { counted } from "../../base/units.ts";
import { Problems, quoted } from "../problems.ts";
import { Warnings } from "../warnings.ts";
import { checkArgument, withInput } from "./input.ts";
import { Rows, type Source } from "./sources.ts";
import { CSV_OPTIONS, findHeader } from "./table-header.ts";

const TABLE_LIMIT = sizeLimit(1024, "a table");
const UNIT = /^(-?|\[\D*\]|\(\D*\))$/;
const TOTAL = /^(grand )?totals?:?$/i;
const DELIMITER_LINE = /^\s*"?sep=(.)"?[\r\n]/i;

function decode(bytes: Buffer, problems: Problems): string {
  // Excel's "Unicode text" is UTF-16.
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  const text = new TextDecoder(isUtf16 ? "utf-16le" : "utf-8").decode(bytes);
  if (text.includes("\0")) throw problems.fatal(1, "this is not a text file; save the table as CSV in UTF-8");
  if (isUtf16 || isUtf8(bytes)) return text;
  const line = text.slice(0, text.indexOf("\ufffd")).split("\n").length;
  throw problems.fatal(line, "the line is not valid UTF-8; save the table as CSV in UTF-8");
}

class TableReader {
  rows: Rows | undefined;
  /** Where the named columns are. Others, such as a data frame's index, are left out. */
  private columns: number[] = [];
  private width = 0;

  constructor(private readonly problems: Problems, private readonly warnings: Warnings, private titleRows: number) {}

  take(cells: string[], line: number): void {
    const filled = cells.findLastIndex((cell) => cell !== "") + 1;
    if (filled === 0 || this.titleRows-- > 0) return;
    if (!this.rows) return this.takeHeader(cells, line);
    if (filled > this.width || cells.length <= this.columns.at(-1)!) {
      const header = `the header (${quoted(this.rows.names.join(", "))})`;
      this.problems.advice =
        "Put a cell that holds the separator in quotes. A first line such as sep=; sets the separator";
      return this.problems.add(line, `the row has ${counted(cells.length, "cell")}, but ${header} has ${this.width}`);
    }
    const values = this.columns.map((column) => cells[column]!);
    for (const value of values) checkArgument(value, line, this.problems);
    const isUnits = this.rows.size === 0 && values.length > 1 && values.every((value) => UNIT.test(value));
    if (isUnits || TOTAL.test(values[0]!)) {
      this.warnings.add(
        line,
        `this looks like a row of ${isUnits ? "units" : "totals"}, but it is a task like any other`,
      );
    }
    this.rows.push(values);
  }

  private takeHeader(cells: string[], line: number): void {
    this.columns = [...cells.keys()].filter((column) => cells[column]!.trim() !== "");
    this.width = cells.length;
    const names = this.columns.map((column) => cells[column]!.trim());
    const seen = new Set<string>();
    const repeated = names.find((name) => seen.size === seen.add(name).size);
    if (repeated) throw this.problems.fatal(line, `two columns are named ${quoted(repeated)}`);
    this.rows = new Rows(names);
  }
}

/** `columnsUsed` are the names in the command's placeholders, which show where the header is. */
export function tableSource(path: string, columnsUsed: readonly string[] = []): Source {
  const [name, bytes] = withInput(path, (input) => [input.name, readToEnd(input)] as const, TABLE_LIMIT);
  const problems = new Problems(name);
  const text = decode(bytes, problems);
  const declared = DELIMITER_LINE.exec(text);
  const body = declared ? text.slice(declared[0].length - 1) : text;
  const { delimiter, titleRows } = findHeader(body, columnsUsed, declared?.[1]);
  const warnings = new Warnings(name);
  const reader = new TableReader(problems, warnings, titleRows);
  try {
    parse(body, {
      ...CSV_OPTIONS,
      delimiter,
      on_record: (cells, { lines }) => void reader.take(cells, lines),
    });
  } catch (error) {
    throw error instanceof CsvError ? problems.fatal(Number(error.lines), error.message) : error;
  }
  problems.throwIfAny();
  if (!reader.rows?.size) throw new Refusal(`${name} has no rows below a header that names the columns`);
  reader.rows.warnings = warnings.list();
  return reader.rows;
}
