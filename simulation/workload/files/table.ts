import { CsvError } from 'csv-parse';
import { InputError } from '../../../base/errors.js';
import { hasMoreLines, type LongText } from '../../../base/files/long-text.js';
import { ScratchList, type Sequence } from '../../../base/files/scratch-list.js';
import { hasAny } from '../../../base/sets.js';
import { quoted } from '../../../base/text.js';
import { rowsOf, type TableRow } from './csv-rows.js';
import { folded, namesInTwoRows } from './header.js';

export interface ParsedTable {
  path: string;
  delimiter: string;
  columns: string[];
  rows: Sequence<TableRow>;
}

const delimiters = ['\t', ';', ',', '|'];
const rowsSampled = 200;
const maxRows = 2_000_000;
const maxColumns = 2000;

const filled = ({ cells }: TableRow): number => cells.filter((cell) => cell !== '').length;

/** Titles and notes above the header fill one cell; a header of several columns fills more. */
function headerIndex(rows: Iterable<TableRow>): number {
  let index = 0;
  for (const row of rows) {
    if (filled(row) > 1) return index;
    index++;
  }
  return -1;
}

/** Picks the delimiter that gives the most rows the same number of cells as the header. */
function delimiterOf(text: LongText): string {
  const fit = (delimiter: string): number => {
    try {
      const rows: TableRow[] = [];
      for (const row of rowsOf(text, delimiter)) if (rows.push(row) === rowsSampled) break;
      const start = headerIndex(rows);
      return start < 0
        ? 0
        : rows.slice(start).filter(({ cells }) => cells.length === rows[start]?.cells.length).length;
    } catch (error) {
      if (error instanceof CsvError) return 0;
      throw error;
    }
  };
  const [best] = delimiters
    .map((delimiter) => ({ delimiter, fit: fit(delimiter) }))
    .sort((a, b) => b.fit - a.fit);
  return best?.fit ? best.delimiter : ',';
}

/** Excel's own way of naming the delimiter is a first line such as `sep=;`. The text that is returned has it emptied. */
function withStatedDelimiter(source: LongText): { text: LongText; stated?: string } {
  const [start = ''] = source;
  const [, stated] = /^sep=(.)\r?\n/i.exec(start) ?? [];
  if (!stated) return { text: source };
  function* pieces(): Generator<string> {
    let index = 0;
    for (const piece of source) yield index++ === 0 ? piece.replace(/^.*/, '') : piece;
  }
  return { text: { [Symbol.iterator]: pieces }, stated };
}

function storedRows(text: LongText, delimiter: string, path: string): ScratchList<TableRow> {
  try {
    return new ScratchList(rowsOf(text, delimiter), ({ cells }) =>
      cells.reduce((bytes, cell) => bytes + cell.length + 1, 0),
    );
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isLong = error.code === 'CSV_MAX_RECORD_SIZE';
    throw new InputError(
      `${path}: ${isLong ? 'A row is longer than 1 MiB. Is a quote never closed?' : error.message}`,
    );
  }
}

/**
 * Reads CSV as spreadsheets save it. `sought` are the columns that the caller will look for. With `skip`, a row that
 * doesn't fit the header is left out, and is no error.
 */
export function parseTable(
  source: LongText,
  path: string,
  sought: readonly string[],
  skip?: (line: number, reason: string) => void,
): ParsedTable {
  if (hasMoreLines(source, maxRows + rowsSampled))
    throw new InputError(`${path} has more than ${maxRows} rows. Split it.`);
  const { text, stated } = withStatedDelimiter(source);
  const delimiter = stated ?? delimiterOf(text);
  const all = storedRows(text, delimiter, path);
  const start = Math.max(0, headerIndex(all));
  const [first, ...rest] = all.slice(start, start + 1 + rowsSampled);
  if (!first) throw new InputError(`${path} is empty. It needs a header row, and then the data.`);
  const top = [first, ...rest].map(({ cells }) => cells.slice(0, maxColumns + 1));
  const names = namesInTwoRows(top, sought);
  const header = names ? { line: rest[0]?.line ?? 0, cells: names } : first;
  const below = all.from(start + (names ? 2 : 1));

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
  const fits = (row: TableRow): boolean => misfit(row) === undefined;
  const canSkip = skip && hasAny(below, fits);
  let length = 0;
  let last: TableRow | undefined;
  for (const row of below) {
    const reason = misfit(row);
    if (reason === undefined) [length, last] = [length + 1, row];
    else if (canSkip) skip(row.line, reason);
    else throw fail(row, reason);
  }
  if (
    last &&
    /^((grand |sub)?totals?|sum):?$/i.test(last.cells.find(Boolean) ?? '') &&
    !hasAny(below, (row) => row.line < last.line && row.cells[0] === last.cells[0] && fits(row))
  ) {
    throw fail(
      last,
      'This last row looks like a total, and would be taken for data. Remove it, or move it up if it is data.',
    );
  }
  function* kept(): Generator<TableRow> {
    for (const row of below)
      if (fits(row)) yield { line: row.line, cells: named.map((index) => row.cells[index] ?? '') };
  }
  return { path, delimiter, columns, rows: { length, [Symbol.iterator]: kept } };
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
