import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import type { ParsedTable } from './table.js';

export type Decimal = 'point' | 'comma';

const forms: Record<Decimal, RegExp> = {
  point: /^-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i,
  comma: /^-?(0|[1-9]\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

/** An empty cell, or one of the ways in which people, spreadsheets and databases write that a number is missing. */
export const isMissing = (cell: string): boolean =>
  /^(|#?n[./]?a\.?|nan|null|nil|none|\\N|[-–—]+|[.?])$/i.test(cell);

/** The cell as a JSON number, or undefined if it is none. `007` is none, and neither is an id too long for a double. */
export function numberText(written: string, decimal: Decimal): string | undefined {
  const signed = written.replace(/^\u2212/, '-').replace(/^(-?)([.,]\d)/, '$10$2');
  // With no decimals, digits in groups could as well be a phone number.
  const cell = /^-?\d{1,3}(\s\d{3})+[.,]\d+$/.test(signed) ? signed.replace(/\s/g, '') : signed;
  if (!forms[decimal].test(cell)) return undefined;
  const text = decimal === 'point' ? cell.replaceAll(',', '') : cell.replaceAll('.', '').replace(',', '.');
  const isExact = /^-?\d+$/.test(text) ? Number.isSafeInteger(Number(text)) : Number.isFinite(Number(text));
  return isExact ? text : undefined;
}

/** The decimal mark that reads most of a column. Throws where both read it, to different values. */
export function decimalOf(table: ParsedTable, column: number, option: string): Decimal {
  const cells = table.rows.map((row) => ({ line: row.line, cell: row.cells[column] ?? '' }));
  const readBy = (decimal: Decimal): number => cells.filter(({ cell }) => numberText(cell, decimal)).length;
  const [point, comma] = [readBy('point'), readBy('comma')];
  if (point !== comma) return point > comma ? 'point' : 'comma';
  // A file with commas between its cells is taken at its word for `1.234`.
  const unclear = cells.find(
    ({ cell }) =>
      (table.delimiter === ';' ? /[.,]/ : /,/).test(cell) && forms.point.test(cell) && forms.comma.test(cell),
  );
  if (!unclear) return 'point';
  throw new InputError(
    `${table.path}:${unclear.line}: ${quoted(unclear.cell)} in column ${quoted(table.columns[column] ?? '')} ` +
      `could have a decimal mark or a thousands separator. Say which mark the file uses, with ${option}.`,
  );
}
