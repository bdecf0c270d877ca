import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { type Decimal, numberForms, numberText } from './numbers.js';
import type { ParsedTable } from './table.js';

/** The decimal mark under which most cells of a column are numbers. Throws if both marks fit and give different values. */
export function decimalOf(table: ParsedTable, column: number, option: string): Decimal {
  const cells = table.rows.map((row) => ({ line: row.line, cell: row.cells[column] ?? '' }));
  const readBy = (decimal: Decimal): number => cells.filter(({ cell }) => numberText(cell, decimal)).length;
  const [point, comma] = [readBy('point'), readBy('comma')];
  if (point !== comma) return point > comma ? 'point' : 'comma';
  // In a comma-separated file `1.234` has a decimal point. With semicolons, as European spreadsheets save, it may be 1234.
  const unclear = cells.find(
    ({ cell }) =>
      (table.delimiter === ';' ? /[.,]/ : /,/).test(cell) &&
      numberForms.point.test(cell) &&
      numberForms.comma.test(cell),
  );
  if (!unclear) return 'point';
  throw new InputError(
    `${table.path}:${unclear.line}: ${quoted(unclear.cell)} in column ${quoted(table.columns[column] ?? '')} ` +
      `could have a decimal mark or a thousands separator. Say which mark the file uses, with ${option}.`,
  );
}
