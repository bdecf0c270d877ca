import type { Shape } from './shapes.js';

/**
 * A step takes seven doubles, of which the last two are read as four ints. For a delivery, `link` is the number of the
 * publish in its sender. For a publish, it is the number of the first delivery that caused it.
 */
export const Double = { number: 0, lastNumber: 1, startMs: 2, endMs: 3, link: 4 } as const;
export const Int = { flags: 10, digest: 11, fate: 12, next: 13 } as const;
/** The low bits of `fate` say how a step ended. The store keeps the lifecycle's roles in the rest, and does not save those. */
export const fateMask = 255;
export const doublesEach = 7;
export const intsEach = 14;
const pageBits = 10;
export const inPage = (1 << pageBits) - 1;
const inBlock = 3;
export const none = -1;

interface Page {
  doubles: Float64Array;
  ints: Int32Array;
  shapes: (Shape | undefined)[];
}

/** The fields that few steps have. They are kept in a map, outside the pages. */
export interface RareFields {
  fault?: string;
  parents?: readonly number[];
}

/**
 * Keeps steps in pages of typed arrays, at 64 bytes a step. As objects they would take five times that, and most of the
 * time would go to garbage collection. A step's *place* is its index in the pages.
 *
 * A lifecycle gets its places in *blocks* of four. Its steps come at different times, and if each lay somewhere else,
 * most of the time would go to waiting for memory. The free blocks form a linked list.
 */
export class StepPages {
  readonly rarities = new Map<number, RareFields>();
  readonly #pages: Page[] = [];
  #used = 0;
  #free = none;

  /** A place for the step that follows `newest` in its lifecycle, or for a first step if that is `none`. */
  claim(newest: number): number {
    if ((newest & inBlock) !== inBlock) return newest + 1;
    const place = this.#free;
    if (place !== none) {
      this.#free = this.int(place, Int.next);
      return place;
    }
    if ((this.#used & inPage) === 0) {
      const doubles = new Float64Array((inPage + 1) * doublesEach);
      this.#pages.push({
        doubles,
        ints: new Int32Array(doubles.buffer),
        shapes: Array<undefined>(inPage + 1).fill(undefined),
      });
    }
    this.#used += inBlock + 1;
    return this.#used - (inBlock + 1);
  }

  /** Frees the places of the lifecycle whose newest step this is. */
  release(newest: number): void {
    for (let last = newest; last !== none;) {
      const first = last & ~inBlock;
      const { ints, shapes } = this.pageOf(first);
      for (let place = first; place <= last; place++) {
        shapes[place & inPage] = undefined;
        if (this.rarities.size > 0) this.rarities.delete(place);
      }
      last = this.int(first, Int.next);
      ints[(first & inPage) * intsEach + Int.next] = this.#free;
      this.#free = first;
    }
  }

  pageOf(place: number): Page {
    return this.#pages[place >> pageBits] as Page;
  }

  shapeAt(place: number): Shape {
    return this.pageOf(place).shapes[place & inPage] as Shape;
  }

  double(place: number, field: number): number {
    return this.pageOf(place).doubles[(place & inPage) * doublesEach + field] ?? 0;
  }

  int(place: number, field: number): number {
    return this.pageOf(place).ints[(place & inPage) * intsEach + field] ?? 0;
  }
}
