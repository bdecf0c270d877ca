import type { Incarnation } from './incarnation.js';
import type { Shape } from './shapes.js';

/** The lowest eight bits of the int hold a step's fate. */
const [firstBit, bitCount] = [8, 24];
const maxComponents = 1000;

/**
 * A step's *role* is to be a publish by some process, or a delivery to some component. Most lifecycles have at most one
 * step in each role. Each role has a bit, so the store can tell that a lifecycle has no step in a role without searching
 * it. Roles share bits if there are many, which only makes for some needless searches.
 */
export class Roles {
  readonly #senders = new WeakMap<Incarnation, number>();
  readonly #receivers = new Map<string, number>();
  #count = 0;
  #lastShape: Shape | undefined;
  #lastBit = 0;

  bitOf(shape: Shape): number {
    if (shape === this.#lastShape) return this.#lastBit;
    const { isPublish, incarnation, component } = shape;
    let bit = isPublish ? this.#senders.get(incarnation) : this.#receivers.get(component);
    if (bit === undefined) {
      bit = 1 << (firstBit + (this.#count++ % bitCount));
      if (isPublish) this.#senders.set(incarnation, bit);
      else if (this.#receivers.size < maxComponents) this.#receivers.set(component, bit);
      else bit = 1 << firstBit;
    }
    this.#lastShape = shape;
    return (this.#lastBit = bit);
  }
}
