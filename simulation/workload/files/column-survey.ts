import { quoted } from '../../../base/text.js';
import { type Decimal, isMissing, numberForms, numberText, statedNumberText } from './numbers.js';
import type { ParsedTable } from './table.js';

export interface Cell {
  line: number;
  text: string;
}

/** Digits that a number would not keep: `007`, or an id too long for a double. */
const isDigitCode = (text: string): boolean => /^(0\d+|\d{16,})$/.test(text);

/** `12e4` may be a code and not a number: a program that writes an exponent gives it a sign, or puts a decimal mark before it. */
const isLetterCode = (text: string): boolean => /^\d+e\d+$/i.test(text);

/** What a column's cells are, if they are read with one decimal mark. A *stray* is a cell that is then no number. */
export class ColumnReading {
  numbers = 0;
  strays = 0;
  letterCodes = 0;
  hasDigitCode = false;
  /** Whether a number has an exponent, or decimals that end in 0. Its value would not keep that spelling. */
  hasOwnSpelling = false;
  firstStray: Cell | undefined;
  firstLetterCode: Cell | undefined;
  /** The first stray that is no number even if the column is stated to hold numbers. */
  firstText: Cell | undefined;
  readonly #decimal: Decimal;
  #hasNegative = false;
  #fewestDecimals = Infinity;
  /** How many significant digits the numbers with decimals have. */
  readonly #digitCounts = new Set<number>();
  /** For each number of decimals, the first cell whose decimals end in 0. */
  readonly #padded = new Map<number, Cell>();

  constructor(decimal: Decimal) {
    this.#decimal = decimal;
  }

  /** `1.10` beside `1.9` suggests version numbers, since a program that pads its numbers with zeros pads them all alike. */
  get unevenlyPadded(): Cell | undefined {
    if (this.#digitCounts.size < 2 || this.#hasNegative) return undefined;
    return [...this.#padded].find(([decimals]) => decimals > this.#fewestDecimals)?.[1];
  }

  take(cell: Cell): void {
    const number = numberText(cell.text, this.#decimal);
    if (number === undefined) this.#takeStray(cell);
    else this.#takeNumber(cell, number);
  }

  #takeStray(cell: Cell): void {
    this.strays++;
    this.firstStray ??= cell;
    this.hasDigitCode ||= isDigitCode(cell.text);
    if (!this.firstText && statedNumberText(cell.text, this.#decimal) === undefined) this.firstText = cell;
  }

  #takeNumber(cell: Cell, number: string): void {
    this.numbers++;
    this.hasOwnSpelling ||= /e|\.\d*0$/i.test(number);
    this.#hasNegative ||= number.startsWith('-');
    if (isLetterCode(cell.text)) {
      this.letterCodes++;
      this.firstLetterCode ??= cell;
    }
    const decimals = /\.(\d+)$/.exec(number)?.[1]?.length;
    if (decimals === undefined) return;
    this.#fewestDecimals = Math.min(this.#fewestDecimals, decimals);
    this.#digitCounts.add(number.replace('.', '').replace(/^0+/, '').length);
    if (number.endsWith('0') && !this.#padded.has(decimals)) this.#padded.set(decimals, cell);
  }
}

/** All that decides a column's decimal mark and its type. It takes the cells one by one, and keeps only a few of them. */
export class ColumnSurvey {
  readonly name: string;
  readonly point = new ColumnReading('point');
  readonly comma = new ColumnReading('comma');
  /** The first cell that has a different value under each decimal mark. */
  unclear: Cell | undefined;
  readonly #path: string;
  readonly #unclearMark: RegExp;

  constructor({ path, delimiter }: ParsedTable, name: string) {
    this.name = name;
    this.#path = path;
    // In a comma-separated file `1.234` has a decimal point. With semicolons, as European spreadsheets save, it may be 1234.
    this.#unclearMark = delimiter === ';' ? /[.,]/ : /,/;
  }

  take(cell: Cell): void {
    const { text } = cell;
    if (isMissing(text)) return;
    this.point.take(cell);
    this.comma.take(cell);
    if (this.#unclearMark.test(text) && numberForms.point.test(text) && numberForms.comma.test(text))
      this.unclear ??= cell;
  }

  /** How an error about this cell begins. */
  placeOf({ line, text }: Cell): string {
    return `${this.#path}:${line}: ${quoted(text)} in column ${quoted(this.name)}`;
  }
}

/** Surveys every column, in one pass over the rows. */
export function surveyColumns(table: ParsedTable): ColumnSurvey[] {
  const surveys = table.columns.map((name) => new ColumnSurvey(table, name));
  for (const { line, cells } of table.rows)
    cells.forEach((text, column) => surveys[column]?.take({ line, text }));
  return surveys;
}
