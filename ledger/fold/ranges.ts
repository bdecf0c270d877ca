/** A set of whole numbers, kept as sorted half-open ranges that don't touch. */
export class Ranges {
  #ranges: [from: number, to: number][] = [];

  /** One past the highest number. */
  get end(): number {
    return this.#ranges.at(-1)?.[1] ?? 0;
  }

  get all(): readonly [from: number, to: number][] {
    return this.#ranges;
  }

  get size(): number {
    return this.#ranges.reduce((sum, [from, to]) => sum + to - from, 0);
  }

  covers(from: number, to: number): boolean {
    return from >= to || this.#ranges.some((range) => range[0] <= from && to <= range[1]);
  }

  /** Adds the numbers from `from` up to but not including `to`, and returns the ranges of them that were new. */
  add(from: number, to: number): [from: number, to: number][] {
    if (from >= to) return [];
    const touching = this.#ranges.filter((range) => range[0] <= to && from <= range[1]);
    const fresh: [number, number][] = [];
    let next = from;
    for (const range of touching) {
      if (next < range[0]) fresh.push([next, range[0]]);
      next = Math.max(next, range[1]);
    }
    if (next < to) fresh.push([next, to]);
    this.#ranges = [
      ...this.#ranges.filter((range) => range[1] < from),
      [Math.min(from, touching[0]?.[0] ?? from), Math.max(to, next)],
      ...this.#ranges.filter((range) => range[0] > to),
    ];
    return fresh;
  }
}
