/**
 * A list of numbers, for one entry per event or observation. It lies outside the JavaScript heap, because V8 lets the
 * heap grow to several times what is in use before it collects any garbage.
 */
export class NumberList {
  #values = new Float64Array(16);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  /** The numbers so far. This is a view and no copy, so it is valid only until the next `push`. */
  get values(): Float64Array {
    return this.#values.subarray(0, this.#length);
  }

  /** Undefined if the list has no such index. */
  get(index: number): number | undefined {
    return index < this.#length ? this.#values[index] : undefined;
  }

  /** Replaces a number or, if `index` is the length, adds one. */
  set(index: number, value: number): void {
    if (index === this.#length) this.push(value);
    else this.#values[index] = value;
  }

  /** Empties the list, and keeps its memory for the next numbers. */
  clear(): void {
    this.#length = 0;
  }

  push(value: number): void {
    const index = this.#length;
    this.extend(1)[index] = value;
  }

  /** Makes the list longer by `count`. Returns the array behind it, in which the caller must set the new numbers. */
  extend(count: number): Float64Array {
    this.#length += count;
    if (this.#length > this.#values.length) {
      const larger = new Float64Array(Math.max(2 * this.#values.length, this.#length));
      larger.set(this.#values);
      this.#values = larger;
    }
    return this.#values;
  }
}
