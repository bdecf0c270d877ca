const maxOutstanding = 100_000;
const leastGapsToClose = 64;

/**
 * Deliveries that await their ack, or publishes that await their confirm. Tags must be added in rising order.
 *
 * Nearly every message is added and soon taken again, mostly from the front. A Map gets slow at that once it is large,
 * because each look for its oldest entry passes all the deleted ones. So the items are in an array, and one that is taken
 * leaves a gap, until the gaps outnumber the items.
 */
export class Outstanding<Item> {
  #tags: number[] = [];
  #items: (Item | undefined)[] = [];
  /** The place of the oldest item. */
  #front = 0;
  #size = 0;
  readonly #onOverflow: () => void;

  /** `onOverflow` is called each time that the bound is passed and the oldest item is forgotten. */
  constructor(onOverflow: () => void) {
    this.#onOverflow = onOverflow;
  }

  add(tag: number, item: Item): void {
    if (this.#items.length > 2 * this.#size + leastGapsToClose || tag <= (this.#tags.at(-1) ?? -1))
      this.#closeGaps();
    this.#tags.push(tag);
    this.#items.push(item);
    if (++this.#size <= maxOutstanding) return;
    this.#takeAt(this.#front);
    this.#onOverflow();
  }

  has(tag: number): boolean {
    return this.#placeOf(tag) >= 0;
  }

  /** Removes and returns the items that a tag covers. With `multiple`, that is all up to the tag, or all if it is 0. */
  take(tag: number, multiple: boolean): Item[] {
    if (!multiple) {
      const place = this.#placeOf(tag);
      return place < 0 ? [] : [this.#takeAt(place)];
    }
    const taken = [];
    while (this.#size > 0 && (tag === 0 || (this.#tags[this.#front] as number) <= tag))
      taken.push(this.#takeAt(this.#front));
    return taken;
  }

  /** Returns -1 if no item has this tag. */
  #placeOf(tag: number): number {
    const tags = this.#tags;
    let [low, high] = [this.#front, tags.length - 1];
    if (low > high) return -1;
    while (low < high && tags[low] !== tag) {
      const middle = (low + high) >> 1;
      if ((tags[middle] as number) < tag) low = middle + 1;
      else high = middle;
    }
    return tags[low] === tag && this.#items[low] !== undefined ? low : -1;
  }

  #takeAt(place: number): Item {
    const items = this.#items;
    const item = items[place] as Item;
    items[place] = undefined;
    this.#size--;
    while (this.#front < items.length && items[this.#front] === undefined) this.#front++;
    return item;
  }

  #closeGaps(): void {
    const items = this.#items;
    this.#tags = this.#tags.filter((_, place) => items[place] !== undefined);
    this.#items = items.filter((item) => item !== undefined);
    this.#front = 0;
  }
}
