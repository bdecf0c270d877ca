/**
 * A first-in, first-out queue. A Set would keep the order too, but each look for its oldest entry passes the ones that
 * were deleted, which gets slow once it is large.
 */
export class Queue<Item> {
  /** The oldest items, of which the very oldest is last. */
  #front: Item[] = [];
  #back: Item[] = [];

  get size(): number {
    return this.#front.length + this.#back.length;
  }

  push(item: Item): void {
    this.#back.push(item);
  }

  /** Puts an item back, to be the next that is taken. */
  unshift(item: Item): void {
    this.#front.push(item);
  }

  shift(): Item | undefined {
    if (this.#front.length === 0) [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    return this.#front.pop();
  }
}
