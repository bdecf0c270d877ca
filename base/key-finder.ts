function isWordCharacter(text: string, at: number): boolean {
  const code = text.charCodeAt(at);
  const letter = code | 32;
  return (code >= 48 && code <= 57) || (letter >= 97 && letter <= 122) || code > 127;
}

/**
 * Finds the keys of events in a text, wherever no letter or digit touches them. The proxy and `discover` both use it, so
 * that a run finds a key in each write in which `discover` has.
 */
export class KeyFinder {
  readonly #keys: { has(key: string): boolean };
  /** The lengths of the keys, the longest first, so that `order-1-2` is found and not `order-1`. */
  #lengths: number[] = [];
  readonly #firstCharacters = new Set<number>();

  /** The owner keeps the keys, and calls `expect` for each. */
  constructor(keys: { has(key: string): boolean }) {
    this.#keys = keys;
  }

  expect(key: string): void {
    this.#firstCharacters.add(key.charCodeAt(0));
    if (!this.#lengths.includes(key.length))
      this.#lengths = [...this.#lengths, key.length].sort((a, b) => b - a);
  }

  /** Calls `onFound` for each key, from left to right. */
  find(text: string, onFound: (key: string, at: number) => void): void {
    if (text.length < (this.#lengths.at(-1) ?? Infinity)) return;
    if (this.#keys.has(text)) return onFound(text, 0);
    for (let at = 0; at < text.length; at++) {
      const key = this.#keyAt(text, at);
      if (key === undefined) continue;
      onFound(key, at);
      at += key.length - 1;
    }
  }

  #keyAt(text: string, at: number): string | undefined {
    if (!this.#firstCharacters.has(text.charCodeAt(at)) || isWordCharacter(text, at - 1)) return undefined;
    for (const length of this.#lengths) {
      if (at + length > text.length || isWordCharacter(text, at + length)) continue;
      const candidate = text.slice(at, at + length);
      if (this.#keys.has(candidate)) return candidate;
    }
    return undefined;
  }
}
