import { forgetOldest } from './oldest.js';

const maxOutstanding = 100_000;

/** Deliveries awaiting their ack, or publishes awaiting their confirm, by their rising tags. */
export class Outstanding<Item> {
  readonly #items = new Map<number, Item>();
  readonly #onOverflow: () => void;

  /** `onOverflow` is told each time the oldest item is forgotten. */
  constructor(onOverflow: () => void) {
    this.#onOverflow = onOverflow;
  }

  add(tag: number, item: Item): void {
    if (forgetOldest(this.#items.set(tag, item), maxOutstanding)) this.#onOverflow();
  }

  has(tag: number): boolean {
    return this.#items.has(tag);
  }

  /** AMQP: with `multiple`, a tag stands for all up to it, and 0 for all. */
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
