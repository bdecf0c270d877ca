import { InputError } from '../base/errors.js';
import { nearest, quoted } from '../base/text.js';
import { readLongText } from '../base/files/text-file.js';
import { type ColumnSurvey, surveyColumns } from '../simulation/workload/files/column-survey.js';
import { decimalOf } from '../simulation/workload/files/decimal-mark.js';
import { type Decimal, numberText } from '../simulation/workload/files/numbers.js';
import { columnNamed, parseTable, type ParsedTable } from '../simulation/workload/files/table.js';

function neededColumn(table: ParsedTable, name: string): number {
  const index = columnNamed(table, name.trim());
  if (index !== undefined) return index;
  throw new InputError(`${table.path} has no column ${quoted(name)}.${nearest(name, table.columns)}`);
}

function chooseColumns(table: ParsedTable, names: string | undefined): number[] {
  const isNumber = (cell = ''): boolean => Boolean(numberText(cell, 'point') ?? numberText(cell, 'comma'));
  const [first] = table.rows;
  const numeric = table.columns.flatMap((_, column) => (isNumber(first?.cells[column]) ? [column] : []));
  const chosen = names?.split(',').map((name) => neededColumn(table, name)) ?? numeric;
  // Column names that are numbers mean that the file has no header, and its first prices would be silently left out.
  if (
    chosen.length === 2 &&
    (names !== undefined || !chosen.some((column) => isNumber(table.columns[column])))
  )
    return chosen;
  throw new InputError(
    `Name two columns of ${table.path} with --columns X,Y. Its header has ${table.columns.map(quoted).join(', ')}.`,
  );
}

/** Two columns of a CSV file, as the example's pairs. */
export function readPrices(
  path: string,
  names: string | undefined,
  stated: Decimal | undefined,
): { n: number; x: number; y: number }[] {
  const table = parseTable(readLongText(path), path, names?.split(',') ?? []);
  if (table.rows.length < 2)
    throw new InputError(`${path} needs at least two rows of prices below its header.`);
  const surveys = surveyColumns(table);
  const [xs = [], ys = []] = chooseColumns(table, names).map((column) => {
    const decimal =
      stated ?? decimalOf(surveys[column] as ColumnSurvey, '--decimal point or --decimal comma');
    return Array.from(table.rows, ({ line, cells }) => {
      const cell = cells[column] ?? '';
      const text = numberText(cell.replace(/^\+/, ''), decimal);
      if (text !== undefined) return Number(text);
      const what =
        cell === '' ? 'is empty' : `has ${quoted(cell)}, which is not a number with a decimal ${decimal}`;
      throw new InputError(
        `${path}:${line}: Column ${quoted(table.columns[column] ?? '')} ${what}. Mend or remove the row.`,
      );
    });
  });
  return xs.map((x, index) => ({ n: index + 1, x, y: ys[index] ?? NaN }));
}
