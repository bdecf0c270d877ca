import { Flag, type Kind, type Observation } from '../../schemas/observation.js';
import { messageId } from '../../schemas/origin.js';
import type { Incarnation } from './incarnation.js';
import { type Shape, Shapes } from './shapes.js';
import type { TrailStep } from './steps.js';

/**
 * A step takes seven doubles, of which the last two are read as four ints. For a delivery, `link` is the number of the
 * publish in its sender. For a publish, it is the number of the first delivery that caused it.
 */
const Double = { number: 0, lastNumber: 1, startMs: 2, endMs: 3, link: 4 } as const;
const Int = { flags: 10, digest: 11, fate: 12, next: 13 } as const;
const doublesEach = 7;
const intsEach = 14;
const pageBits = 10;
const inPage = (1 << pageBits) - 1;
const none = -1;
/**
 * A lifecycle with more steps than this gets an index, since searching its list for each new step would be quadratic.
 */
const maxSearched = 64;
const maxStepsCompared = 1000;

/** The bits of `fate`, which says how a step ended. `settled` and `handler` are indexes into the two lists below. */
const Fate = { settled: 7, handler: 24, confirmed: 32, refused: 64, returned: 128 } as const;
const handlerShift = 3;
const settlements = [undefined, 'acked', 'requeued', 'rejected', 'abandoned'] as const;
const handlerEnds = [undefined, 'finished', 'threw'] as const;
/** For each kind of observation, the bits of `fate` that it replaces, and their new value. */
const fates = new Map<Kind, readonly [mask: number, bits: number]>([
  ['acked', [Fate.settled, 1]],
  ['requeued', [Fate.settled, 2]],
  ['rejected', [Fate.settled, 3]],
  ['abandoned', [Fate.settled, 4]],
  ['finished', [Fate.handler, 1 << handlerShift]],
  ['threw', [Fate.handler, 2 << handlerShift]],
  ['confirmed', [Fate.confirmed, Fate.confirmed]],
  ['refused', [Fate.refused, Fate.refused]],
  ['returned', [Fate.returned, Fate.returned]],
]);

interface Page {
  doubles: Float64Array;
  ints: Int32Array;
  shapes: (Shape | undefined)[];
}

/** The fields that few steps have. They are kept in a map, outside the pages. */
interface RareFields {
  fault?: string;
  parents?: readonly number[];
}

/** After serializing, a shape's `incarnation` is plain data, and must be replaced by the real one before `restore`. */
export interface SavedLifecycles {
  sizes: [key: string, steps: number][];
  ints: Int32Array;
  shapes: Shape[];
  rarities: Map<number, RareFields>;
}

export type StepTest = (shape: Shape, flags: number, link: number) => boolean;

/**
 * Keeps the steps of each lifecycle in pages of typed arrays, at 64 bytes a step. As objects they would take five times
 * that, and most of the time would go to garbage collection. A step's *place* is its index in the pages. The steps of
 * one lifecycle form a linked list, and so do the free places.
 */
export class StepStore {
  /** The place of each lifecycle's newest step, which leads on to the older ones. */
  readonly #newest = new Map<string, number>();
  readonly #indexes = new Map<string, Map<string, number>>();
  readonly #rarities = new Map<number, RareFields>();
  readonly #shapes = new Shapes();
  readonly #pages: Page[] = [];
  #used = 0;
  #free = none;

  get lifecycles(): ReadonlyMap<string, unknown> {
    return this.#newest;
  }

  /**
   * Merges an observation into its step, and returns the step's shape if the step is new. Any observation of a step can
   * be the first to arrive, and their order makes no difference.
   */
  take(key: string, row: Observation, number: number, incarnation: Incarnation): Shape | undefined {
    let place = this.#find(key, incarnation, row.subject);
    const shape = place === none ? this.#shapes.of(row, incarnation) : undefined;
    if (shape) place = this.#start(key, shape, row);
    const { doubles, ints } = this.#pageOf(place);
    const d = (place & inPage) * doublesEach;
    const i = (place & inPage) * intsEach;
    doubles[d + Double.lastNumber] = Math.max(doubles[d + Double.lastNumber] ?? 0, number);
    doubles[d + Double.startMs] = Math.min(doubles[d + Double.startMs] ?? 0, row.timeMs - row.ageUs / 1000);
    doubles[d + Double.endMs] = Math.max(doubles[d + Double.endMs] ?? 0, row.timeMs);
    ints[i + Int.flags] = (ints[i + Int.flags] ?? 0) | row.flags;
    const fate = fates.get(row.kind);
    if (fate) ints[i + Int.fate] = ((ints[i + Int.fate] ?? 0) & ~fate[0]) | fate[1];
    if (row.flags & Flag.withheld && row.fault !== '')
      this.#rarities.set(place, { ...this.#rarities.get(place), fault: row.fault });
    return shape;
  }

  /** Whether the test holds for any of the lifecycle's last thousand steps, leaving out the newest. */
  hasEarlier(key: string, test: StepTest): boolean {
    let place = this.#newest.get(key) ?? none;
    for (let left = maxStepsCompared; left > 0 && (place = this.#int(place, Int.next)) !== none; left--)
      if (test(this.#shapeAt(place), this.#int(place, Int.flags), this.#double(place, Double.link)))
        return true;
    return false;
  }

  /** Only a lifecycle with an index is looked at, so `steps` must be more than `maxSearched`. */
  largerThan(steps: number): [key: string, steps: number][] {
    return [...this.#indexes].flatMap(([key, { size }]) => (size > steps ? [[key, size]] : []));
  }

  /** Returns copies of the lifecycle's steps, in the order in which they were added. */
  stepsOf(key: string): TrailStep[] {
    return this.#placesOf(key).map((place) => this.#stepAt(place));
  }

  forget(key: string): void {
    for (const place of this.#placesOf(key)) {
      const { ints, shapes } = this.#pageOf(place);
      ints[(place & inPage) * intsEach + Int.next] = this.#free;
      shapes[place & inPage] = undefined;
      this.#free = place;
      if (this.#rarities.size > 0) this.#rarities.delete(place);
    }
    this.#newest.delete(key);
    this.#indexes.delete(key);
  }

  save(keys: readonly string[]): SavedLifecycles {
    const all = keys.map((key) => this.#placesOf(key));
    const places = all.flat();
    const ints = new Int32Array(places.length * intsEach);
    const rarities = new Map<number, RareFields>();
    places.forEach((place, index) => {
      const from = (place & inPage) * intsEach;
      ints.set(this.#pageOf(place).ints.subarray(from, from + intsEach), index * intsEach);
      const rare = this.#rarities.get(place);
      if (rare) rarities.set(index, rare);
    });
    return {
      sizes: keys.map((key, index) => [key, all[index]?.length ?? 0]),
      ints,
      shapes: places.map((place) => this.#shapeAt(place)),
      rarities,
    };
  }

  restore({ sizes, ints, shapes, rarities }: SavedLifecycles): void {
    const keys = sizes.flatMap(([key, size]) => Array<string>(size).fill(key));
    shapes.forEach((shape, index) => {
      const key = keys[index] ?? '';
      const place = this.#claim();
      this.#pageOf(place).ints.set(
        ints.subarray(index * intsEach, (index + 1) * intsEach),
        (place & inPage) * intsEach,
      );
      this.#chain(key, place, shape);
      const rare = rarities.get(index);
      if (rare) this.#rarities.set(place, rare);
    });
  }

  #find(key: string, incarnation: Incarnation, number: number): number {
    const index = this.#indexes.size > 0 ? this.#indexes.get(key) : undefined;
    if (index) return index.get(messageId(incarnation.id, number)) ?? none;
    let searched = 0;
    for (
      let place = this.#newest.get(key) ?? none;
      place !== none;
      place = this.#int(place, Int.next), searched++
    )
      if (this.#double(place, Double.number) === number && this.#shapeAt(place).incarnation === incarnation)
        return place;
    if (searched >= maxSearched)
      this.#indexes.set(key, new Map(this.#placesOf(key).map((place) => [this.#idAt(place), place])));
    return none;
  }

  #start(key: string, shape: Shape, row: Observation): number {
    const place = this.#claim();
    const { doubles, ints } = this.#pageOf(place);
    const d = (place & inPage) * doublesEach;
    const i = (place & inPage) * intsEach;
    doubles[d + Double.number] = doubles[d + Double.lastNumber] = row.subject;
    doubles[d + Double.startMs] = Infinity;
    doubles[d + Double.endMs] = -Infinity;
    doubles[d + Double.link] = shape.isPublish ? (row.parents[0] ?? none) : row.originNumber;
    ints[i + Int.flags] = ints[i + Int.fate] = 0;
    ints[i + Int.digest] = row.digest;
    if (row.parents.length > 1) this.#rarities.set(place, { parents: row.parents });
    this.#chain(key, place, shape);
    return place;
  }

  #claim(): number {
    const place = this.#free;
    if (place !== none) {
      this.#free = this.#int(place, Int.next);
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
    return this.#used++;
  }

  #chain(key: string, place: number, shape: Shape): void {
    const { ints, shapes } = this.#pageOf(place);
    shapes[place & inPage] = shape;
    ints[(place & inPage) * intsEach + Int.next] = this.#newest.get(key) ?? none;
    this.#newest.set(key, place);
    if (this.#indexes.size > 0) this.#indexes.get(key)?.set(this.#idAt(place), place);
  }

  #placesOf(key: string): number[] {
    const places = [];
    for (let place = this.#newest.get(key) ?? none; place !== none; place = this.#int(place, Int.next))
      places.push(place);
    return places.reverse();
  }

  // Every field is spelt out, because spreading the shape makes a step several times slower to build.
  // prettier-ignore
  #stepAt(place: number): TrailStep {
    const { isPublish, incarnation, component, exchange, routingKey, group, envelope = '', queue, from, originIncarnation, matches, undecided } = this.#shapeAt(place);
    const number = this.#double(place, Double.number), lastNumber = this.#double(place, Double.lastNumber);
    const startMs = this.#double(place, Double.startMs), endMs = this.#double(place, Double.endMs);
    const flags = this.#int(place, Int.flags), digest = this.#int(place, Int.digest), fate = this.#int(place, Int.fate);
    const link = this.#double(place, Double.link), id = messageId(incarnation.id, number);
    const rare = this.#rarities.get(place), fault = rare?.fault ?? '';
    if (isPublish) {
      return {
        type: 'publish', id, incarnation, number, lastNumber, component, exchange, routingKey, flags, digest, group,
        startMs, endMs, fault, envelope, parents: rare?.parents ?? (link === none ? [] : [link]),
        confirmed: (fate & Fate.confirmed) !== 0, refused: (fate & Fate.refused) !== 0,
        returned: (fate & Fate.returned) !== 0,
      };
    }
    const settled = settlements[fate & Fate.settled];
    const isDoneByAck = flags & Flag.wire && (settled === 'acked' || flags & Flag.autoAck);
    return {
      type: 'delivery', id, incarnation, number, lastNumber, component, exchange, routingKey, flags, digest, group,
      startMs, endMs, fault, queue, from, matches, undecided, settled,
      message: originIncarnation && messageId(originIncarnation, link),
      handler: isDoneByAck ? 'finished' : handlerEnds[(fate & Fate.handler) >> handlerShift],
    };
  }

  #idAt(place: number): string {
    return messageId(this.#shapeAt(place).incarnation.id, this.#double(place, Double.number));
  }

  #pageOf(place: number): Page {
    return this.#pages[place >> pageBits] as Page;
  }

  #shapeAt(place: number): Shape {
    return this.#pageOf(place).shapes[place & inPage] as Shape;
  }

  #double(place: number, field: number): number {
    return this.#pageOf(place).doubles[(place & inPage) * doublesEach + field] ?? 0;
  }

  #int(place: number, field: number): number {
    return this.#pageOf(place).ints[(place & inPage) * intsEach + field] ?? 0;
  }
}
