import { InputError } from '../../../base/errors.js';
import { nearest, quoted } from '../../../base/text.js';
import { decimalOf } from './decimal-mark.js';
import { type Decimal, isMissing, numberText } from './numbers.js';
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

interface Cell {
  line: number;
  text: string;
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

/** Digits that a number would not keep: `007`, or an id too long for a double. */
const isDigitCode = ({ text }: Cell): boolean => /^(0\d+|\d{16,})$/.test(text);

/** `12e4` may be a code and not a number: a program that writes an exponent gives it a sign, or puts a decimal mark before it. */
const isLetterCode = ({ text }: Cell): boolean => /^\d+e\d+$/i.test(text);

const decimalsIn = (number: string): string => /\.(\d+)$/.exec(number)?.[1] ?? '';

/** `1.10` beside `1.9` suggests version numbers, since a program that pads its numbers with zeros pads them all alike. */
function unevenlyPadded(numbers: readonly (Cell & { number: string })[]): Cell | undefined {
  const fractions = numbers.filter(({ number }) => decimalsIn(number) !== '');
  const digitCounts = new Set(
    fractions.map(({ number }) => number.replace('.', '').replace(/^0+/, '').length),
  );
  if (digitCounts.size < 2 || numbers.some(({ number }) => number.startsWith('-'))) return undefined;
  const fewest = fractions.reduce(
    (least, { number }) => Math.min(least, decimalsIn(number).length),
    Infinity,
  );
  return fractions.find(({ number }) => decimalsIn(number).length > fewest && number.endsWith('0'));
}

/** Either a column's type, or the cell that makes the type ambiguous, with the reason. */
function typeOf(
  name: string,
  cells: readonly Cell[],
  decimal: Decimal,
  { keys, keepsStrays }: ColumnRules,
): ColumnType | { cell: Cell; doubt: string } {
  const read = cells.map((cell) => ({ ...cell, number: numberText(cell.text, decimal) ?? '' }));
  const numbers = read.filter(({ number }) => number !== '');
  const strays = read.filter(({ number }) => number === '');
  const isQuantity = quantityWords.test(lastWordOf(name));
  if (numbers.length === 0 || (!isQuantity && strays.some(isDigitCode))) return 'text';
  if (keys.includes(name) || codeWords.test(lastWordOf(name)))
    return strays.length > 0 || numbers.some(({ number }) => /e|\.\d*0$/i.test(number)) ? 'text' : 'number';
  const plainCount = numbers.filter((cell) => !isLetterCode(cell)).length;
  if (!isQuantity && (plainCount === 0 || plainCount < strays.length)) return 'text';
  const [stray] = strays;
  if (stray && !keepsStrays) return { cell: stray, doubt: 'is no number, though others there are' };
  const code = isQuantity ? undefined : (numbers.find(isLetterCode) ?? unevenlyPadded(numbers));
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
  return table.columns.map((name, column) => {
    if (stated.get(column) === 'text') return asText;
    const decimal = reading.decimal ?? decimalOf(table, column, reading.options.decimal);
    const cells = table.rows
      .map(({ line, cells: row }) => ({ line, text: row[column] ?? '' }))
      .filter(({ text }) => !isMissing(text));
    const at = ({ line, text }: Cell): string =>
      `${table.path}:${line}: ${quoted(text)} in column ${quoted(name)}`;
    const type = stated.get(column) ?? typeOf(name, cells, decimal, reading);
    if (typeof type === 'object' && reading.matters(name)) {
      const asCodes = `To keep the column as text, give ${reading.options.type(name, 'text')}.`;
      const fix = numberText(type.cell.text, decimal)
        ? `To read it as numbers, give ${reading.options.type(name, 'number')}.`
        : 'Otherwise mend or empty the cell, or remove the row if it holds units or more of the header.';
      throw new InputError(`${at(type.cell)} ${type.doubt}. ${asCodes} ${fix}`);
    }
    if (type !== 'number') return asText;
    // Only a column that is stated to hold numbers can have `007` or `+7` in it.
    const numberOf = (cell: string): string | undefined =>
      numberText(cell, decimal) ??
      (/^[+-]?\d+$/.test(cell) ? String(BigInt(cell)) : numberText(cell.replace(/^\+/, ''), decimal));
    const stray = reading.keepsStrays ? undefined : cells.find(({ text }) => numberOf(text) === undefined);
    if (stray) throw new InputError(`${at(stray)} is no number. Mend or empty the cell.`);
    return (cell) => (isMissing(cell) ? undefined : (numberOf(cell) ?? asText(cell)));
  });
}
