import { Flag, type Kind, type Observation } from '../../schemas/observation.js';
import { messageId } from '../../schemas/origin.js';
import type { Incarnation } from './incarnation.js';
import { type Shape, Shapes } from './shapes.js';
import type { TrailStep } from './steps.js';

/** A step is seven doubles, of which the last two are read as four ints. `link` is its origin's number, or its first parent. */
const Double = { number: 0, lastNumber: 1, startMs: 2, endMs: 3, link: 4 } as const;
const Int = { flags: 10, digest: 11, fate: 12, next: 13 } as const;
const doublesEach = 7;
const intsEach = 14;
const pageBits = 10;
const inPage = (1 << pageBits) - 1;
const none = -1;
/** A lifecycle with more steps gets an index, or it would cost their square. */
const maxSearched = 64;
const maxStepsCompared = 1000;

/** The bits of `fate`. The first two fields are indexes into the lists below. */
const Fate = { settled: 7, handler: 24, confirmed: 32, refused: 64, returned: 128 } as const;
const handlerShift = 3;
const settlements = [undefined, 'acked', 'requeued', 'rejected', 'abandoned'] as const;
const handlerEnds = [undefined, 'finished', 'threw'] as const;
/** For each kind, the bits of `fate` that it replaces, and their new value. */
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

/** What few steps have. */
interface Rarity {
  fault?: string;
  parents?: readonly number[];
}

/** In a copy, the `incarnation` of a shape has only its data. */
export interface SavedLifecycles {
  sizes: [key: string, steps: number][];
  ints: Int32Array;
  shapes: Shape[];
  rarities: Map<number, Rarity>;
}

export type StepTest = (shape: Shape, flags: number, link: number) => boolean;

/** The steps of each lifecycle, at 64 bytes each: as objects they take five times that, and most of the time to collect. */
export class StepStore {
  /** The place of each lifecycle's newest step, which leads on to the older ones. */
  readonly #newest = new Map<string, number>();
  readonly #indexes = new Map<string, Map<string, number>>();
  readonly #rarities = new Map<number, Rarity>();
  readonly #shapes = new Shapes();
  readonly #pages: Page[] = [];
  #used = 0;
  #free = none;

  get lifecycles(): ReadonlyMap<string, unknown> {
    return this.#newest;
  }

  /** Returns the step's shape if it is new. Any observation of it can be the first, and their order leaves no mark. */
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

  /** Whether the test holds for a step other than the newest, among the last thousand. */
  hasEarlier(key: string, test: StepTest): boolean {
    let place = this.#newest.get(key) ?? none;
    for (let left = maxStepsCompared; left > 0 && (place = this.#int(place, Int.next)) !== none; left--)
      if (test(this.#shapeAt(place), this.#int(place, Int.flags), this.#double(place, Double.link)))
        return true;
    return false;
  }

  /** Oldest first. They are copies. */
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
    const rarities = new Map<number, Rarity>();
    places.forEach((place, index) => {
      const from = (place & inPage) * intsEach;
      ints.set(this.#pageOf(place).ints.subarray(from, from + intsEach), index * intsEach);
      const rarity = this.#rarities.get(place);
      if (rarity) rarities.set(index, rarity);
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
      const rarity = rarities.get(index);
      if (rarity) this.#rarities.set(place, rarity);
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

  // Each is spelt out: with a spread of what they share, a step is several times slower to make.
  // prettier-ignore
  #stepAt(place: number): TrailStep {
    const { isPublish, incarnation, component, exchange, routingKey, group, envelope = '', queue, from, originIncarnation, matches, undecided } = this.#shapeAt(place);
    const number = this.#double(place, Double.number), lastNumber = this.#double(place, Double.lastNumber);
    const startMs = this.#double(place, Double.startMs), endMs = this.#double(place, Double.endMs);
    const flags = this.#int(place, Int.flags), digest = this.#int(place, Int.digest), fate = this.#int(place, Int.fate);
    const link = this.#double(place, Double.link), id = messageId(incarnation.id, number);
    const rarity = this.#rarities.get(place), fault = rarity?.fault ?? '';
    if (isPublish) {
      return {
        type: 'publish', id, incarnation, number, lastNumber, component, exchange, routingKey, flags, digest, group,
        startMs, endMs, fault, envelope, parents: rarity?.parents ?? (link === none ? [] : [link]),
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
