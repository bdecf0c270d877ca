import type { Dialect } from './dialect.js';
import type { Token } from './tokenizer.js';

/** The tokens from one index up to another, which is not included. */
export type Range = readonly [from: number, to: number];

/** The tokens of one statement, with ways to move among them that skip what is in brackets. Any index may be asked for. */
export class Syntax {
  readonly tokens: readonly Token[];
  readonly dialect: Dialect;
  /** For each bracket, the index of its partner. One that is never closed has the index after the last. */
  readonly #partners: number[] = [];

  constructor(tokens: readonly Token[], dialect: Dialect) {
    this.tokens = tokens;
    this.dialect = dialect;
    const open: number[] = [];
    tokens.forEach(({ key }, at) => {
      const opens = key === '(' || key === '[';
      const partner = key === ')' || key === ']' ? open.pop() : undefined;
      this.#partners.push(opens ? tokens.length : (partner ?? at));
      if (opens) open.push(at);
      if (partner !== undefined) this.#partners[partner] = at;
    });
  }

  key(at: number): string {
    // A negative index would be looked up as a property, which is slow.
    return at < 0 ? '' : (this.tokens[at]?.key ?? '');
  }

  /** The name at an index, quoted or not. */
  name(at: number): string | undefined {
    const token = this.tokens[at];
    return token?.kind === 'word' || token?.kind === 'name' ? token.text : undefined;
  }

  isValue(at: number): boolean {
    const kind = this.tokens[at]?.kind;
    return kind === 'literal' || kind === 'parameter';
  }

  partner(at: number): number {
    return this.#partners[at] ?? at;
  }

  /** The index after a token or, if it opens a bracket, after all that is in the bracket. */
  after(at: number): number {
    return Math.max(at, this.partner(at)) + 1;
  }

  inside(open: number): Range {
    return [open + 1, this.partner(open)];
  }

  /** The first of these keywords outside brackets, or the end of the range. */
  find([from, to]: Range, ...keys: string[]): number {
    for (let at = from; at < to; at = this.after(at)) {
      const [key, before] = [this.key(at), this.key(at - 1)];
      // The FROM of IS DISTINCT FROM starts no clause.
      if (keys.includes(key) && before !== '.' && !(key === 'from' && before === 'distinct')) return at;
    }
    return to;
  }

  /** The first index from here on that holds none of these keywords. */
  skip(from: number, ...keys: string[]): number {
    let at = from;
    while (keys.includes(this.key(at))) at++;
    return at;
  }

  /** The parts of a list that has commas between them. */
  items([from, to]: Range): Range[] {
    const items: Range[] = [];
    for (let at = from; at < to;) {
      const end = this.find([at, to], ',');
      items.push([at, end]);
      at = end + 1;
    }
    return items;
  }

  /** The names in a bracket, such as the columns of an INSERT. It is undefined if there is no such bracket. */
  names(open: number): string[] | undefined {
    if (this.key(open) !== '(' || ['select', 'with', 'values', 'table'].includes(this.key(open + 1)))
      return undefined;
    const names = this.items(this.inside(open)).map(([from]) => this.name(from));
    return names.every((name) => name !== undefined) ? names : undefined;
  }

  /** A name with its schema, if it has one, and the index after it. */
  qualifiedName(from: number): { name: string; end: number } {
    let [name, end] = [this.name(from), from + 1];
    if (name === undefined) return { name: '', end: from };
    for (; this.key(end) === '.' && this.name(end + 1) !== undefined; end += 2)
      name += `.${this.name(end + 1)}`;
    return { name, end };
  }

  /** The brackets of the rows after a VALUES. */
  tuples(values: number): number[] {
    const tuples: number[] = [];
    for (
      let at = this.skip(values + 1, 'row');
      this.key(at) === '(';
      at = this.skip(this.after(at) + 1, 'row')
    ) {
      tuples.push(at);
      if (this.key(this.after(at)) !== ',') break;
    }
    return tuples;
  }
}
