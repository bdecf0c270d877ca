import { openSync, readSync } from 'node:fs';
import { extend, type PairMoments, noMoments, type PricePair } from './moments.js';

const chunkBytes = 4096;

/**
 * Reads the append-only file of price pairs. The feed writes row n before it publishes pair n, so a replica that
 * has missed pairs, or has just started, can catch up from the file and still compute the right correlation.
 */
export class PriceStore {
  readonly #file: number;
  readonly #rowsKept: number;
  readonly #recent = new Map<number, PairMoments>();
  #latest = noMoments;
  #offset = 0;

  constructor(path: string, rowsKept = 100_000) {
    this.#file = openSync(path, 'r');
    this.#rowsKept = rowsKept;
  }

  /**
   * The moments of rows 1 to n - 1. The file is read again from its start only if a pair arrives more than
   * `rowsKept` rows late.
   */
  before(n: number): PairMoments {
    if (n === 1) return noMoments;
    if (n - 1 <= this.#latest.n && !this.#recent.has(n - 1)) this.#rewind();
    while (this.#latest.n < n - 1) this.#readOn(n - 1);
    return this.#recent.get(n - 1) ?? this.#latest;
  }

  #rewind(): void {
    this.#recent.clear();
    this.#latest = noMoments;
    this.#offset = 0;
  }

  #readOn(wanted: number): void {
    const chunk = Buffer.allocUnsafe(chunkBytes);
    const bytes = chunk.subarray(0, readSync(this.#file, chunk, 0, chunkBytes, this.#offset));
    if (!bytes.includes('\n')) throw new Error(`The store ends before row ${wanted}`);
    for (
      let start = 0, end;
      this.#latest.n < wanted && (end = bytes.indexOf('\n', start)) >= 0;
      start = end + 1
    ) {
      const { x, y } = JSON.parse(bytes.toString('utf8', start, end)) as PricePair;
      this.#latest = extend(this.#latest, x, y);
      this.#recent.set(this.#latest.n, this.#latest);
      this.#recent.delete(this.#latest.n - this.#rowsKept);
      this.#offset += end + 1 - start;
    }
  }
}
