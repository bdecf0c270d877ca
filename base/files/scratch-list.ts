import { ScratchFile } from './scratch-file.js';

/** Values that can be gone through any number of times. An array is one, and so is a `ScratchList`. */
export interface Sequence<Value> extends Iterable<Value> {
  readonly length: number;
}

/** A block of events is read between two publishes, so it must be small enough not to hold up the second. */
const maxInBlock = { values: 100, bytes: 2 ** 20 };

/**
 * A list that is too long to keep in memory. It writes its values to a scratch file as they come, and reads them back a
 * block at a time. Each reader gets copies. Only the changes that are made in `forEach` last.
 */
export class ScratchList<Value> implements Sequence<Value> {
  readonly #blocks = new ScratchFile<Value[]>();
  /** For each block, how many values it and the earlier ones have. */
  readonly #ends: number[] = [];

  constructor(values: Iterable<Value>, bytesOf: (value: Value) => number) {
    let [block, bytes]: [Value[], number] = [[], 0];
    for (const value of values) {
      bytes += bytesOf(value);
      if (block.push(value) < maxInBlock.values && bytes < maxInBlock.bytes) continue;
      this.#append(block);
      [block, bytes] = [[], 0];
    }
    if (block.length > 0) this.#append(block);
  }

  get length(): number {
    return this.#ends.at(-1) ?? 0;
  }

  [Symbol.iterator](): Generator<Value> {
    return this.#forwards(0);
  }

  /** As with an array, what `change` does to a value lasts. So this writes the whole list anew. */
  forEach(change: (value: Value) => void): void {
    for (const index of this.#ends.keys()) {
      const block = this.#blocks.get(index);
      for (const value of block) change(value);
      this.#blocks.set(index, block);
    }
  }

  /** The values from this index on. */
  from(first: number): Iterable<Value> {
    return { [Symbol.iterator]: () => this.#forwards(first) };
  }

  map<Result>(resultOf: (value: Value, index: number) => Result): Result[] {
    return Array.from(this, resultOf);
  }

  flatMap<Result>(resultsOf: (value: Value, index: number) => Result | readonly Result[]): Result[] {
    return this.map(resultsOf).flatMap((results) => results);
  }

  /** Neither index may be negative. */
  slice(from: number, to: number): Value[] {
    return this.#ends.flatMap((end, index) => {
      const start = this.#ends[index - 1] ?? 0;
      return start < to && end > from
        ? this.#blocks.get(index).slice(Math.max(0, from - start), to - start)
        : [];
    });
  }

  toReversed(): Sequence<Value> {
    return { length: this.length, [Symbol.iterator]: () => this.#backwards() };
  }

  *#forwards(first: number): Generator<Value> {
    for (const [index, end] of this.#ends.entries())
      if (end > first)
        yield* this.#blocks.get(index).slice(Math.max(0, first - (this.#ends[index - 1] ?? 0)));
  }

  *#backwards(): Generator<Value> {
    for (let index = this.#ends.length - 1; index >= 0; index--) yield* this.#blocks.get(index).reverse();
  }

  #append(block: Value[]): void {
    this.#blocks.set(this.#ends.length, block);
    this.#ends.push(this.length + block.length);
  }
}
