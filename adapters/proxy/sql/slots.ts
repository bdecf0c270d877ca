// Finds the values in a statement, and the column that each is for.
import type { Slot, Source } from './statement.js';
import type { Range, Syntax } from './syntax.js';
import type { Token } from './tokenizer.js';

/** An expression that is for one column. Its `operand` is the value that makes up all of it, if one does. */
interface Cell extends Omit<Slot, 'source'> {
  end: number;
  operand: number | undefined;
}

/** How many tokens of brackets and casts are looked through on each side of a value. */
const maxWrapping = 12;
const combining = new Set(['||', '+', '-', '*', '/', '%', '^', '&', '|', '#']);

export const sourceOf = ({ kind, text }: Token): Source => (kind === 'parameter' ? Number(text) - 1 : text);

/** The value with which an expression starts, if there is nothing else to it but brackets and casts. */
export function operandAt(syntax: Syntax, from: number): number | undefined {
  let at = from;
  while (at < from + maxWrapping && (syntax.key(at) === '(' || syntax.key(at) === 'cast')) at++;
  // A type may stand before a string, as in `uuid '…'`.
  const isTyped = syntax.tokens[at]?.kind === 'word' && syntax.tokens[at + 1]?.kind === 'literal';
  if (isTyped && !['select', 'case', 'not'].includes(syntax.key(at))) at++;
  if (!syntax.isValue(at)) return undefined;
  for (let next = at + 1; next < at + maxWrapping; next = syntax.after(next)) {
    const key = syntax.key(next);
    if (combining.has(key)) return undefined;
    const isOfType = ['::', 'as', '.'].includes(syntax.key(next - 1));
    const closesOwn = key === ')' && syntax.partner(next) >= from;
    if (!isOfType && !closesOwn && !['::', 'as', '.', '(', '['].includes(key)) break;
  }
  return at;
}

/**
 * Goes through a range once. A keyword such as VALUES or IN marks the cells that follow it, and each value then takes its
 * name from the cell that it is in. A value that is only a part of its cell, such as the `$7` of `lower($7)`, is not
 * what the column will hold, so it is named like `email$1`. Values in no cell are numbered `$1`, `$2` and so on.
 */
class SlotFinder {
  readonly #syntax: Syntax;
  readonly #columns: readonly string[] | undefined;
  readonly #cells = new Map<number, Cell>();
  #unnamed = 0;

  constructor(syntax: Syntax, columns: readonly string[] | undefined) {
    this.#syntax = syntax;
    this.#columns = columns;
  }

  find([from, to]: Range): Slot[] {
    const slots: Slot[] = [];
    let cell: Cell | undefined;
    let parts = 0;
    for (let at = from; at < to; at++) {
      if (!cell || at >= cell.end) [cell, parts] = [this.#cells.get(at), 0];
      const token = this.#syntax.tokens[at];
      if (!token || !this.#syntax.isValue(at)) {
        if (!cell) this.#markAfter(at, at === from, to);
        continue;
      }
      const isWhole = cell?.operand === at;
      if (this.#isTypeLength(at)) continue;
      const column = !cell ? this.#columnAfter(at) : isWhole ? cell.column : `${cell.column}$${++parts}`;
      slots.push({
        column,
        source: sourceOf(token),
        row: cell?.row,
        spread: isWhole ? cell?.spread : undefined,
      });
    }
    return slots;
  }

  /** The 20 of `::varchar(20)` is no value. */
  #isTypeLength(at: number): boolean {
    const open = this.#syntax.key(at - 1) === ',' ? at - 3 : at - 1;
    return this.#syntax.key(open) === '(' && ['::', 'as'].includes(this.#syntax.key(open - 2));
  }

  #markAfter(at: number, isFirst: boolean, to: number): void {
    const syntax = this.#syntax;
    const key = syntax.key(at);
    const opens = syntax.key(at + 1) === '(';
    if (key === '=') this.#markComparison(at);
    else if (key === 'values' || (key === 'value' && isFirst)) this.#markTuples(at, isFirst);
    else if (key === 'select' && isFirst) this.#markSelectList([at + 1, to]);
    else if (key === 'unnest' && opens) this.#markUnnest(at + 1, this.#aliasesAfter(syntax.after(at + 1)));
    else if (key === 'in' && opens && !['select', 'with', 'values'].includes(syntax.key(at + 2))) {
      const column = this.#columnBefore(at) ?? this.#nextPosition();
      for (const item of syntax.items(syntax.inside(at + 1))) this.#mark(item, column);
    }
  }

  #mark([from, end]: Range, column: string, row?: number, spread?: Slot['spread']): void {
    if (!this.#cells.has(from))
      this.#cells.set(from, { end, column, row, spread, operand: operandAt(this.#syntax, from) });
  }

  #markOperand(from: number, column: string | undefined): void {
    const operand = column === undefined ? undefined : operandAt(this.#syntax, from);
    if (column !== undefined && operand !== undefined) this.#mark([operand, operand + 1], column);
  }

  #markComparison(at: number): void {
    const syntax = this.#syntax;
    const column = this.#columnBefore(at);
    if (['any', 'some'].includes(syntax.key(at + 1)) && syntax.key(at + 2) === '(') {
      if (syntax.key(at + 3) !== 'select')
        this.#markArray(syntax.inside(at + 2), column ?? this.#nextPosition(), 'list');
    } else this.#markOperand(at + 1, column);
  }

  #markArray(range: Range, column: string, spread: 'list' | 'rows'): void {
    const syntax = this.#syntax;
    const [from] = range;
    if (syntax.key(from) !== 'array' || syntax.key(from + 1) !== '[')
      return this.#mark(range, column, undefined, spread);
    for (const [row, item] of syntax.items(syntax.inside(from + 1)).entries())
      this.#mark(item, column, spread === 'rows' ? row : undefined);
  }

  #markUnnest(open: number, aliases: readonly string[] | undefined): void {
    const arrays = this.#syntax.items(this.#syntax.inside(open));
    const columns = aliases ?? (arrays.length === this.#columns?.length ? this.#columns : []);
    for (const [index, array] of arrays.entries())
      if (!this.#cells.has(array[0])) this.#markArray(array, columns[index] ?? this.#nextPosition(), 'rows');
  }

  #markTuples(values: number, isFirst: boolean): void {
    const syntax = this.#syntax;
    const tuples = syntax.tuples(values);
    const listed = syntax.key(values - 1) === ')' ? syntax.names(syntax.partner(values - 1)) : undefined;
    const aliases = syntax.key(values - 1) === '(' ? this.#aliasesAfter(syntax.after(values - 1)) : undefined;
    const columns = isFirst ? this.#columns : (listed ?? aliases);
    for (const [row, tuple] of tuples.entries()) {
      for (const [index, item] of syntax.items(syntax.inside(tuple)).entries()) {
        const column = columns?.[index] ?? `${isFirst ? '$' : 'column'}${index + 1}`;
        this.#mark(item, column, tuples.length > 1 ? row : undefined);
      }
    }
  }

  #markSelectList([from, to]: Range): void {
    const syntax = this.#syntax;
    const items = syntax.items([from, syntax.find([from, to], 'from', 'where', 'union')]);
    if (items.length !== this.#columns?.length) return;
    for (const [index, [start]] of items.entries()) {
      if (syntax.key(start) === 'unnest' && syntax.key(start + 1) === '(')
        this.#markUnnest(start + 1, this.#columns.slice(index, index + 1));
      else this.#markOperand(start, this.#columns[index]);
    }
  }

  /** The names in `AS v (id, total)`. */
  #aliasesAfter(at: number): string[] | undefined {
    const alias = this.#syntax.skip(at, 'as');
    return this.#syntax.key(alias) === 'where' ? undefined : this.#syntax.names(alias + 1);
  }

  #columnBefore(operator: number): string | undefined {
    const at = this.#syntax.key(operator - 2) === '::' ? operator - 3 : operator - 1;
    return ['not', 'end'].includes(this.#syntax.key(at)) ? undefined : this.#syntax.name(at);
  }

  /** The column in `$1 = id`, or else the next number. */
  #columnAfter(value: number): string {
    const syntax = this.#syntax;
    if (syntax.key(value + 1) !== '=') return this.#nextPosition();
    const { end } = syntax.qualifiedName(value + 2);
    return (syntax.key(end) === '(' ? undefined : syntax.name(end - 1)) ?? this.#nextPosition();
  }

  #nextPosition(): string {
    return `$${++this.#unnamed}`;
  }
}

/** `columns` are those of the INSERT whose VALUES or SELECT the range starts with. */
export const slotsIn = (syntax: Syntax, range: Range, columns?: readonly string[]): Slot[] =>
  new SlotFinder(syntax, columns).find(range);
