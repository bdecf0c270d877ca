/**
 * A list of numbers that only grows, for one entry per event. It lies outside the JavaScript heap, because V8 lets the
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

  push(value: number): void {
    if (this.#length === this.#values.length) {
      const larger = new Float64Array(2 * this.#length);
      larger.set(this.#values);
      this.#values = larger;
    }
    this.#values[this.#length++] = value;
  }
}
