import { NumberList } from './number-list.js';

const free = 0;
const hasWideCharacter = /[\u0100-\uffff]/;
/** A key's first byte is the index of its encoding. UTF-8 would not do, since it can't hold a lone surrogate. */
const encodings = ['latin1', 'utf16le'] as const;

/** FNV-1a, with a last step that mixes its high bits into the low ones, which choose the slot. */
function hashOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return hash ^ (hash >>> 15);
}

/**
 * A set of keys that numbers them from zero, in the order in which they were added. Like `NumberList`, it lies outside
 * the JavaScript heap. A key takes its own length and about 25 bytes.
 */
export class KeyTable implements Iterable<string> {
  #text = Buffer.alloc(256);
  /** Where each key ends in the text. */
  readonly #ends = new NumberList();
  /** A hash table with linear probing, at most half full. Each slot is two ints: the key's number plus one, and its hash. */
  #slots = new Int32Array(32);

  get size(): number {
    return this.#ends.length;
  }

  has(key: string): boolean {
    return this.numberOf(key) !== undefined;
  }

  numberOf(key: string): number | undefined {
    const entry = this.#slots[this.#slotOf(hashOf(key), key)] ?? free;
    return entry === free ? undefined : entry - 1;
  }

  /** Adds the key if it is new, and returns its number. */
  add(key: string): number {
    if (4 * this.size >= this.#slots.length) this.#doubleSlots();
    const hash = hashOf(key);
    const slot = this.#slotOf(hash, key);
    if (this.#slots[slot] === free) {
      this.#append(key);
      this.#slots[slot] = this.size;
      this.#slots[slot + 1] = hash;
    }
    return (this.#slots[slot] ?? free) - 1;
  }

  *[Symbol.iterator](): Generator<string> {
    for (let number = 0; number < this.size; number++) yield this.#keyAt(number);
  }

  #keyAt(number: number): string {
    const start = this.#startOf(number);
    return this.#text.toString(encodings[this.#text[start] ?? 0], start + 1, this.#startOf(number + 1));
  }

  #startOf(number: number): number {
    return number === 0 ? 0 : (this.#ends.get(number - 1) ?? 0);
  }

  /** The slot that has the key, or else the first free one for this hash. */
  #slotOf(hash: number, key?: string): number {
    const slots = this.#slots;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const entry = slots[slot] ?? free;
      if (entry === free || (slots[slot + 1] === hash && this.#keyAt(entry - 1) === key)) return slot;
    }
  }

  #doubleSlots(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(2 * old.length);
    for (let from = 0; from < old.length; from += 2) {
      const [entry, hash] = [old[from] ?? free, old[from + 1] ?? 0];
      if (entry === free) continue;
      const slot = this.#slotOf(hash);
      this.#slots[slot] = entry;
      this.#slots[slot + 1] = hash;
    }
  }

  #append(key: string): void {
    const start = this.#startOf(this.size);
    const mostBytes = start + 1 + 2 * key.length;
    if (mostBytes > this.#text.length) {
      const larger = Buffer.alloc(2 * mostBytes);
      this.#text.copy(larger, 0, 0, start);
      this.#text = larger;
    }
    const encoding = hasWideCharacter.test(key) ? 1 : 0;
    this.#text[start] = encoding;
    this.#ends.push(start + 1 + this.#text.write(key, start + 1, encodings[encoding]));
  }
}
