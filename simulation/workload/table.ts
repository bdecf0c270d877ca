import { parse } from 'csv-parse/sync';
import { InputError, messageOf } from '../../schemas/errors.js';
import { quoted } from '../../schemas/text.js';

export interface TableRow {
  line: number;
  cells: string[];
}

export interface Table {
  path: string;
  delimiter: string;
  columns: string[];
  rows: TableRow[];
}

const delimiters = ['\t', ';', ',', '|'];
const rowsSampled = 200;

function rowsOf(text: string, delimiter: string, to?: number): TableRow[] {
  const records = parse(text, {
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
    trim: true,
    info: true,
    ...(to ? { to } : {}),
  }) as unknown as { record: string[]; info: { lines: number } }[];
  return records.map(({ record, info }) => ({ line: info.lines, cells: record }));
}

const filled = ({ cells }: TableRow): number => cells.filter((cell) => cell !== '').length;

/** Titles and notes above the header fill one cell; a header of several columns fills more. */
const headerIndex = (rows: readonly TableRow[]): number => rows.findIndex((row) => filled(row) > 1);

/** The one that splits the most rows just as it splits the header. */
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

/** Reads CSV as spreadsheets save it. With `skip`, a row that doesn't fit the header is left out, and is no error. */
export function parseTable(
  source: string,
  path: string,
  skip?: (line: number, reason: string) => void,
): Table {
  // Excel's own way of naming the delimiter.
  const [, stated] = /^sep=(.)\r?\n/i.exec(source) ?? [];
  const text = stated ? source.replace(/^.*/, '') : source;
  const delimiter = stated ?? delimiterOf(text);
  let all;
  try {
    all = rowsOf(text, delimiter);
  } catch (error) {
    throw new InputError(`${path}: ${messageOf(error)}`);
  }
  const [header, ...below] = all.slice(Math.max(0, headerIndex(all)));
  if (!header) throw new InputError(`${path} is empty. It needs a header row, and then the data.`);

  const fail = ({ line }: TableRow, message: string): InputError =>
    new InputError(`${path}:${line}: ${message}`);
  const named = header.cells.flatMap((cell, index) => (cell === '' ? [] : [index]));
  const columns = named.map((index) => header.cells[index] ?? '');
  const twice = columns.find((column, index) => columns.indexOf(column) < index);
  if (twice !== undefined) throw fail(header, `Two columns are named ${quoted(twice)}.`);
  const misfit = ({ cells }: TableRow): string | undefined => {
    const stray = cells.findIndex((cell, index) => cell !== '' && !named.includes(index));
    if (stray >= 0) return `Cell ${stray + 1} has no name in the header on line ${header.line}.`;
    const isShort = cells.length <= (named.at(-1) ?? 0);
    return isShort
      ? `This row has ${cells.length} cells, and the header on line ${header.line} has ${columns.length}.`
      : undefined;
  };
  const rows = below.filter((row) => {
    const reason = misfit(row);
    if (reason !== undefined && !skip) throw fail(row, reason);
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
