import { KeyTable } from '../../base/key-table.js';
import { NumberList } from '../../base/number-list.js';

/** A set of keys that may grow to millions, and that few ever leave. It lies outside the JavaScript heap. */
export class EndedKeys {
  readonly #known = new KeyTable();
  /** For each known key, 1 if it is in the set and 0 if it has left. */
  readonly #isMember = new NumberList();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  has(key: string): boolean {
    return this.#isMember.get(this.#known.numberOf(key) ?? Infinity) === 1;
  }

  /** The key must not be in the set. */
  add(key: string): void {
    this.#isMember.set(this.#known.add(key), 1);
    this.#size++;
  }

  /** Returns whether the key was in the set. */
  delete(key: string): boolean {
    if (!this.has(key)) return false;
    this.#isMember.set(this.#known.add(key), 0);
    this.#size--;
    return true;
  }
}
