import { InputError } from '../../../base/errors.js';
import type { ColumnSurvey } from './column-survey.js';
import type { Decimal } from './numbers.js';

/** The decimal mark under which most cells of a column are numbers. Throws if both marks fit and give different values. */
export function decimalOf(column: ColumnSurvey, option: string): Decimal {
  const { point, comma, unclear } = column;
  if (point.numbers !== comma.numbers) return point.numbers > comma.numbers ? 'point' : 'comma';
  if (!unclear) return 'point';
  throw new InputError(
    `${column.placeOf(unclear)} could have a decimal mark or a thousands separator. Say which mark the file uses, with ${option}.`,
  );
}
