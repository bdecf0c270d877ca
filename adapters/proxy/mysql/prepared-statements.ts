import type { Prepared } from './prepared.js';

/** Beyond either of these, the oldest statements are forgotten, and a run of one of those is unread. */
export const maxStatements = 20_000;
const maxTextBytes = 32 * 1024 * 1024;

/** The prepared statements of one connection, by the server's id or by the name that PREPARE gave them. */
export class PreparedStatements<Key> {
  readonly #all = new Map<Key, Prepared>();
  #textBytes = 0;

  get(key: Key): Prepared | undefined {
    return this.#all.get(key);
  }

  set(key: Key, prepared: Prepared): void {
    this.delete(key);
    this.#all.set(key, prepared);
    this.#textBytes += prepared.textBytes;
    for (const oldest of this.#all.keys()) {
      if (this.#all.size <= maxStatements && this.#textBytes <= maxTextBytes) break;
      this.delete(oldest);
    }
  }

  delete(key: Key): void {
    const prepared = this.#all.get(key);
    prepared?.dropLongData();
    this.#textBytes -= prepared?.textBytes ?? 0;
    this.#all.delete(key);
  }

  clear(): void {
    for (const key of this.#all.keys()) this.delete(key);
  }
}
