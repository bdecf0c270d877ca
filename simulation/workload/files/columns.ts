import { InputError } from '../../../base/errors.js';
import { nearest, quoted } from '../../../base/text.js';
import { type Cell, type ColumnReading, surveyColumns } from './column-survey.js';
import { decimalOf } from './decimal-mark.js';
import { type Decimal, isMissing, numberText, statedNumberText } from './numbers.js';
import { columnNamed, type ParsedTable } from './table.js';

export type ColumnType = 'text' | 'number';

/** A cell as JSON. Undefined where a column of numbers has no value. */
export type CellWriter = (cell: string) => string | undefined;

export interface ColumnRules {
  decimal: Decimal | undefined;
  /** The types that the user has given, by column. */
  stated: Readonly<Record<string, ColumnType>>;
  /** Columns that identify an event, so that their spelling matters. */
  keys: readonly string[];
  /** Whether it is an error if this column could be read as text or as numbers. If not, it is then read as text. */
  matters: (column: string) => boolean;
  /** Whether text among numbers is passed on as text, to a reader that counts and reports it. */
  keepsStrays: boolean;
  /** For error messages: the names of the options with which the user can state the decimal mark and a column's type. */
  options: { decimal: string; type: (column: string, type: ColumnType) => string };
}

const lastWordOf = (name: string): string =>
  name
    .replace(/\(.*\)/, '')
    .match(/\p{Lu}?\p{Ll}+|\p{Lu}+/gu)
    ?.at(-1)
    ?.toLowerCase() ?? '';

const codeWords =
  /^(id|key|code|sku|ref|reference|version|release|serial|part|lot|zip|postcode|phone|no|number)$/;
const quantityWords = /^(price|amount|total|cost|fee|tax|net|gross|balance|rate|quantity|qty|weight)$/;

/** Either a column's type, or the cell that makes the type ambiguous, with the reason. */
function typeOf(
  name: string,
  cells: ColumnReading,
  decimal: Decimal,
  { keys, keepsStrays }: ColumnRules,
): ColumnType | { cell: Cell; doubt: string } {
  const { numbers, strays, firstStray } = cells;
  const isQuantity = quantityWords.test(lastWordOf(name));
  if (numbers === 0 || (!isQuantity && cells.hasDigitCode)) return 'text';
  if (keys.includes(name) || codeWords.test(lastWordOf(name)))
    return strays > 0 || cells.hasOwnSpelling ? 'text' : 'number';
  const plainCount = numbers - cells.letterCodes;
  if (!isQuantity && (plainCount === 0 || plainCount < strays)) return 'text';
  if (firstStray && !keepsStrays) return { cell: firstStray, doubt: 'is no number, though others there are' };
  const code = isQuantity ? undefined : (cells.firstLetterCode ?? cells.unevenlyPadded);
  return code
    ? { cell: code, doubt: `could be a code, or the number ${Number(numberText(code.text, decimal))}` }
    : 'number';
}

function statedTypes(table: ParsedTable, { stated }: ColumnRules): Map<number, ColumnType> {
  return new Map(
    Object.entries(stated).map(([name, type]) => {
      const column = columnNamed(table, name);
      if (column !== undefined) return [column, type];
      throw new InputError(`${table.path} has no column ${quoted(name)}.${nearest(name, table.columns)}`);
    }),
  );
}

/**
 * How each column of a table is written as JSON. The type is that of the whole column, so that a value doesn't change
 * type midway. Throws where the cells leave it open, and says how to settle it.
 */
export function cellWriters(table: ParsedTable, reading: ColumnRules): CellWriter[] {
  const stated = statedTypes(table, reading);
  const asText: CellWriter = (cell) => JSON.stringify(cell);
  return surveyColumns(table).map((survey, column) => {
    if (stated.get(column) === 'text') return asText;
    const decimal = reading.decimal ?? decimalOf(survey, reading.options.decimal);
    const { name, [decimal]: cells } = survey;
    const type = stated.get(column) ?? typeOf(name, cells, decimal, reading);
    if (typeof type === 'object' && reading.matters(name)) {
      const asCodes = `To keep the column as text, give ${reading.options.type(name, 'text')}.`;
      const fix = numberText(type.cell.text, decimal)
        ? `To read it as numbers, give ${reading.options.type(name, 'number')}.`
        : 'Otherwise mend or empty the cell, or remove the row if it holds units or more of the header.';
      throw new InputError(`${survey.placeOf(type.cell)} ${type.doubt}. ${asCodes} ${fix}`);
    }
    if (type !== 'number') return asText;
    const stray = reading.keepsStrays ? undefined : cells.firstText;
    if (stray) throw new InputError(`${survey.placeOf(stray)} is no number. Mend or empty the cell.`);
    return (cell) => (isMissing(cell) ? undefined : (statedNumberText(cell, decimal) ?? asText(cell)));
  });
}
