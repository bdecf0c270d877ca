const maxOutstanding = 100_000;

/**
 * Deliveries that await their ack, or publishes that await their confirm, in the order of their tags. It is a plain
 * Map and not an lru-cache because nearly every message is added and soon taken again, which a Map does much faster.
 */
export class Outstanding<Item> {
  readonly #items = new Map<number, Item>();
  readonly #onOverflow: () => void;

  /** `onOverflow` is called each time that the bound is passed and the oldest item is forgotten. */
  constructor(onOverflow: () => void) {
    this.#onOverflow = onOverflow;
  }

  add(tag: number, item: Item): void {
    if (this.#items.set(tag, item).size <= maxOutstanding) return;
    const [oldest = tag] = this.#items.keys();
    this.#items.delete(oldest);
    this.#onOverflow();
  }

  has(tag: number): boolean {
    return this.#items.has(tag);
  }

  /** Removes and returns the items that a tag covers. With `multiple`, that is all up to the tag, or all if it is 0. */
  take(tag: number, multiple: boolean): Item[] {
    const taken = [];
    if (multiple) {
      for (const [other, item] of this.#items) {
        if (tag !== 0 && other > tag) break;
        taken.push(item);
        this.#items.delete(other);
      }
    } else {
      const item = this.#items.get(tag);
      if (item !== undefined) taken.push(item);
      this.#items.delete(tag);
    }
    return taken;
  }
}
