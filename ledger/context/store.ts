/** What an `effects` command printed, line by line. */
export interface StoreLines {
  keys: readonly string[];
  /** For each line, a number that stands for the part named after its tab. Null if no line named a part. */
  parts: readonly number[] | null;
  /** For a store that is read from the proxy's writes, the keys that may have one line more than they have here. */
  unsure?: readonly string[] | undefined;
}

/** How many parts of an event an end should have. It is a range where a resend can't be told from a part. */
export interface PartRange {
  least: number;
  most: number;
}

/** What an end has really stored, according to its `effects`. */
export class Store {
  /** Whether its lines name the parts of each event. */
  readonly namesParts: boolean;
  readonly #lines = new Map<string, number>();
  readonly #parts = new Map<string, number>();
  readonly #unsure: ReadonlySet<string>;

  constructor({ keys, parts, unsure }: StoreLines) {
    this.#unsure = new Set(unsure);
    this.namesParts = parts !== null;
    const seen = new Set<string>();
    keys.forEach((key, line) => {
      this.#lines.set(key, this.linesOf(key) + 1);
      const part = parts && `${parts[line]} ${key}`;
      if (part === null || seen.has(part)) return;
      seen.add(part);
      this.#parts.set(key, this.namedPartsOf(key) + 1);
    });
  }

  get isEmpty(): boolean {
    return this.#lines.size === 0;
  }

  has(key: string): boolean {
    return this.#lines.has(key);
  }

  /** Whether the writes leave open if the key is stored or, if it is, whether it is stored once more. */
  isUnsureOf(key: string): boolean {
    return this.#unsure.has(key);
  }

  linesOf(key: string): number {
    return this.#lines.get(key) ?? 0;
  }

  /** Whether the store has the same line twice for this key. */
  hasRepeat(key: string): boolean {
    return this.linesOf(key) > (this.namesParts ? this.namedPartsOf(key) : 1);
  }

  /** How many different parts the lines of this key name. */
  namedPartsOf(key: string): number {
    return this.#parts.get(key) ?? 0;
  }
}
