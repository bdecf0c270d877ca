import { parse } from 'csv-parse/sync';
import { codeOf, InputError, messageOf } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { folded, namesInTwoRows } from './header.js';

export interface TableRow {
  line: number;
  cells: string[];
}

export interface ParsedTable {
  path: string;
  delimiter: string;
  columns: string[];
  rows: TableRow[];
}

const delimiters = ['\t', ';', ',', '|'];
const rowsSampled = 200;
const maxRows = 2_000_000;
const maxColumns = 2000;
const maxRowLength = 2 ** 20;

function rowsOf(text: string, delimiter: string, to?: number): TableRow[] {
  const records = parse(text, {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
    trim: true,
    info: true,
    max_record_size: maxRowLength,
    ...(to ? { to } : {}),
  }) as unknown as { record: string[]; info: { lines: number } }[];
  return records.map(({ record, info }) => ({ line: info.lines, cells: record }));
}

const filled = ({ cells }: TableRow): number => cells.filter((cell) => cell !== '').length;

/** Titles and notes above the header fill one cell; a header of several columns fills more. */
const headerIndex = (rows: readonly TableRow[]): number => rows.findIndex((row) => filled(row) > 1);

/** Picks the delimiter that gives the most rows the same number of cells as the header. */
function delimiterOf(text: string): string {
  const fit = (delimiter: string): number => {
    try {
      const rows = rowsOf(text, delimiter, rowsSampled);
      const start = headerIndex(rows);
      return start < 0
        ? 0
        : rows.slice(start).filter(({ cells }) => cells.length === rows[start]?.cells.length).length;
    } catch {
      return 0;
    }
  };
  const [best] = delimiters
    .map((delimiter) => ({ delimiter, fit: fit(delimiter) }))
    .sort((a, b) => b.fit - a.fit);
  return best?.fit ? best.delimiter : ',';
}

/** Whether the text has more than `most` lines that aren't empty. Counting is far cheaper than parsing a file that is too long. */
export function hasMoreLines(text: string, most: number): boolean {
  const line = /[^\r\n]+/g;
  for (let count = 0; count <= most; count++) if (!line.test(text)) return false;
  return true;
}

/**
 * Reads CSV as spreadsheets save it. `sought` are the columns that the caller will look for. With `skip`, a row that
 * doesn't fit the header is left out, and is no error.
 */
export function parseTable(
  source: string,
  path: string,
  sought: readonly string[],
  skip?: (line: number, reason: string) => void,
): ParsedTable {
  if (hasMoreLines(source, maxRows + rowsSampled))
    throw new InputError(`${path} has more than ${maxRows} rows. Split it.`);
  // Excel's own way of naming the delimiter.
  const [, stated] = /^sep=(.)\r?\n/i.exec(source) ?? [];
  const text = stated ? source.replace(/^.*/, '') : source;
  const delimiter = stated ?? delimiterOf(text);
  let all;
  try {
    all = rowsOf(text, delimiter);
  } catch (error) {
    const isLong = codeOf(error) === 'CSV_MAX_RECORD_SIZE';
    throw new InputError(
      `${path}: ${isLong ? 'A row is longer than 1 MiB. Is a quote never closed?' : messageOf(error)}`,
    );
  }
  const [first, ...rest] = all.slice(Math.max(0, headerIndex(all)));
  if (!first) throw new InputError(`${path} is empty. It needs a header row, and then the data.`);
  const top = [first, ...rest.slice(0, rowsSampled)].map(({ cells }) => cells.slice(0, maxColumns + 1));
  const names = namesInTwoRows(top, sought);
  const header = names ? { line: rest[0]?.line ?? 0, cells: names } : first;
  const below = names ? rest.slice(1) : rest;

  const fail = ({ line }: TableRow, message: string): InputError =>
    new InputError(`${path}:${line}: ${message}`);
  const named = header.cells.flatMap((cell, index) => (cell === '' ? [] : [index]));
  if (named.length > maxColumns) throw fail(header, `It has more than ${maxColumns} columns.`);
  const isNamed = new Set(named);
  const columns = named.map((index) => header.cells[index] ?? '');
  const twice = columns.find((column, index) => columns.indexOf(column) < index);
  if (twice !== undefined) throw fail(header, `Two columns are named ${quoted(twice)}.`);
  const misfit = ({ cells }: TableRow): string | undefined => {
    const stray = cells.findIndex((cell, index) => cell !== '' && !isNamed.has(index));
    if (stray >= 0)
      return `Cell ${stray + 1} has no name in the header on line ${header.line}. Name every column there, or remove that line if the names are on the next.`;
    const isShort = cells.length <= (named.at(-1) ?? 0);
    return isShort
      ? `This row has ${cells.length} cells, and the header on line ${header.line} has ${columns.length}.`
      : undefined;
  };
  const canSkip = skip && below.some((row) => misfit(row) === undefined);
  const rows = below.filter((row) => {
    const reason = misfit(row);
    if (reason !== undefined && !canSkip) throw fail(row, reason);
    if (reason !== undefined) skip?.(row.line, reason);
    return reason === undefined;
  });
  const last = rows.at(-1);
  if (
    last &&
    /^((grand |sub)?totals?|sum):?$/i.test(last.cells.find(Boolean) ?? '') &&
    !rows.slice(0, -1).some((row) => row.cells[0] === last.cells[0])
  ) {
    throw fail(
      last,
      'This last row looks like a total, and would be taken for data. Remove it, or move it up if it is data.',
    );
  }
  const kept = rows.map(({ line, cells }) => ({ line, cells: named.map((index) => cells[index] ?? '') }));
  return { path, delimiter, columns, rows: kept };
}

/** The column of this name, or else the one that differs from it only in case, spaces, `_` and `-`. */
export function columnNamed({ path, columns }: ParsedTable, name: string): number | undefined {
  if (columns.includes(name)) return columns.indexOf(name);
  const [only, other] = columns.filter((column) => folded(column) === folded(name));
  if (only !== undefined && other !== undefined)
    throw new InputError(
      `In ${path}, both ${quoted(only)} and ${quoted(other)} could be ${quoted(name)}. Spell it as the header does.`,
    );
  return only === undefined ? undefined : columns.indexOf(only);
}

/** Renames columns to the spelling that the scenario uses, so that `body.orderId` finds a column headed `Order ID`. */
export function respelt(table: ParsedTable, names: readonly string[]): ParsedTable {
  const columns = [...table.columns];
  for (const name of names) {
    const index = columnNamed(table, name);
    if (index !== undefined && !names.includes(columns[index] ?? '')) columns[index] = name;
  }
  return { ...table, columns };
}
