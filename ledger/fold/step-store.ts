import { Flag, type Kind, type Observation } from '../../schemas/observation.js';
import { messageId } from '../../schemas/origin.js';
import type { Incarnation } from './incarnation.js';
import { Outline } from './outline.js';
import { Roles } from './roles.js';
import { type Shape, Shapes } from './shapes.js';
import {
  Double,
  doublesEach,
  fateMask,
  inPage,
  Int,
  intsEach,
  none,
  type RareFields,
  StepPages,
} from './step-pages.js';
import type { TrailStep } from './steps.js';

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

/** After serializing, a shape's `incarnation` is plain data, and must be replaced by the real one before `restore`. */
export interface SavedLifecycles {
  sizes: [key: string, steps: number][];
  ints: Int32Array;
  shapes: Shape[];
  rarities: Map<number, RareFields>;
}

export type StepTest = (shape: Shape, flags: number, link: number) => boolean;

/** Keeps the steps of each lifecycle, as a linked list in `StepPages`. */
export class StepStore {
  /** The place of each lifecycle's newest step, which leads on to the older ones. */
  readonly #newest = new Map<string, number>();
  readonly #indexes = new Map<string, Map<string, number>>();
  readonly #shapes = new Shapes();
  readonly #roles = new Roles();
  readonly #pages = new StepPages();

  get lifecycles(): ReadonlyMap<string, unknown> {
    return this.#newest;
  }

  /**
   * Merges an observation into its step, and returns the step's shape if the step is new. Any observation of a step can
   * be the first to arrive, and their order makes no difference.
   */
  take(key: string, row: Observation, number: number, incarnation: Incarnation): Shape | undefined {
    const newest = this.#newest.get(key) ?? none;
    let shape = row.subject > incarnation.lastStep ? this.#shapes.of(row, incarnation) : undefined;
    // Such a step is surely new. We search even so if its role is not, since that is how a large lifecycle gets its index.
    let place =
      shape && !this.#mayHaveRole(newest, shape) ? none : this.#find(key, newest, incarnation, row.subject);
    if (place === none) place = this.#start(key, newest, (shape ??= this.#shapes.of(row, incarnation)), row);
    const { doubles, ints } = this.#pages.pageOf(place);
    const d = (place & inPage) * doublesEach;
    const i = (place & inPage) * intsEach;
    doubles[d + Double.lastNumber] = Math.max(doubles[d + Double.lastNumber] ?? 0, number);
    doubles[d + Double.startMs] = Math.min(doubles[d + Double.startMs] ?? 0, row.timeMs - row.ageUs / 1000);
    doubles[d + Double.endMs] = Math.max(doubles[d + Double.endMs] ?? 0, row.timeMs);
    ints[i + Int.flags] = (ints[i + Int.flags] ?? 0) | row.flags;
    const fate = fates.get(row.kind);
    if (fate) ints[i + Int.fate] = ((ints[i + Int.fate] ?? 0) & ~fate[0]) | fate[1];
    if (row.flags & Flag.withheld && row.fault !== '')
      this.#pages.rarities.set(place, { ...this.#pages.rarities.get(place), fault: row.fault });
    return shape;
  }

  /**
   * Whether the test holds for any of the lifecycle's last thousand steps, leaving out the newest, which has this shape.
   * The test must hold only for steps with the same role as that one.
   */
  hasEarlier(key: string, shape: Shape, test: StepTest): boolean {
    const pages = this.#pages;
    let place = pages.int(this.#newest.get(key) ?? none, Int.next);
    for (let left = maxStepsCompared; left > 0 && this.#mayHaveRole(place, shape); left--) {
      if (test(pages.shapeAt(place), pages.int(place, Int.flags), pages.double(place, Double.link)))
        return true;
      place = pages.int(place, Int.next);
    }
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

  newOutline(steadyFromMs: (publish: Shape) => number): Outline {
    return new Outline(this.#pages, (key) => this.#newest.get(key) ?? none, steadyFromMs);
  }

  forget(key: string): void {
    this.#pages.release(this.#newest.get(key) ?? none);
    this.#newest.delete(key);
    if (this.#indexes.size > 0) this.#indexes.delete(key);
  }

  save(keys: readonly string[]): SavedLifecycles {
    const pages = this.#pages;
    const places: number[] = [];
    const sizes = keys.map((key): [string, number] => {
      const own = this.#placesOf(key);
      for (const place of own) places.push(place);
      return [key, own.length];
    });
    const ints = new Int32Array(places.length * intsEach);
    const rarities = new Map<number, RareFields>();
    places.forEach((place, index) => {
      const page = pages.pageOf(place).ints;
      const from = (place & inPage) * intsEach;
      for (let field = 0; field < intsEach; field++) ints[index * intsEach + field] = page[from + field] ?? 0;
      ints[index * intsEach + Int.fate] = (page[from + Int.fate] ?? 0) & fateMask;
      const rare = pages.rarities.get(place);
      if (rare) rarities.set(index, rare);
    });
    return { sizes, ints, shapes: places.map((place) => pages.shapeAt(place)), rarities };
  }

  restore({ sizes, ints, shapes, rarities }: SavedLifecycles): void {
    let index = 0;
    for (const [key, size] of sizes) {
      let newest = this.#newest.get(key) ?? none;
      for (const end = index + size; index < end; index++) {
        const place = this.#pages.claim(newest);
        const page = this.#pages.pageOf(place).ints;
        const to = (place & inPage) * intsEach;
        for (let field = 0; field < intsEach; field++) page[to + field] = ints[index * intsEach + field] ?? 0;
        this.#chain(key, place, newest, shapes[index] as Shape);
        const rare = rarities.get(index);
        if (rare) this.#pages.rarities.set(place, rare);
        newest = place;
      }
    }
  }

  #find(key: string, newest: number, incarnation: Incarnation, number: number): number {
    const index = this.#indexes.size > 0 ? this.#indexes.get(key) : undefined;
    if (index) return index.get(messageId(incarnation.id, number)) ?? none;
    let searched = 0;
    for (let place = newest; place !== none; searched++) {
      const { doubles, ints, shapes } = this.#pages.pageOf(place);
      const slot = place & inPage;
      if (doubles[slot * doublesEach + Double.number] === number && shapes[slot]?.incarnation === incarnation)
        return place;
      place = ints[slot * intsEach + Int.next] ?? none;
    }
    if (searched >= maxSearched)
      this.#indexes.set(key, new Map(this.#placesOf(key).map((place) => [this.#idAt(place), place])));
    return none;
  }

  #start(key: string, newest: number, shape: Shape, row: Observation): number {
    const place = this.#pages.claim(newest);
    const { doubles, ints } = this.#pages.pageOf(place);
    const d = (place & inPage) * doublesEach;
    const i = (place & inPage) * intsEach;
    doubles[d + Double.number] = doubles[d + Double.lastNumber] = row.subject;
    doubles[d + Double.startMs] = Infinity;
    doubles[d + Double.endMs] = -Infinity;
    doubles[d + Double.link] = shape.isPublish ? (row.parents[0] ?? none) : row.originNumber;
    ints[i + Int.flags] = ints[i + Int.fate] = 0;
    ints[i + Int.digest] = row.digest;
    if (row.parents.length > 1) this.#pages.rarities.set(place, { parents: row.parents });
    this.#chain(key, place, newest, shape);
    return place;
  }

  #chain(key: string, place: number, newest: number, shape: Shape): void {
    const { ints, shapes } = this.#pages.pageOf(place);
    const i = (place & inPage) * intsEach;
    const { incarnation } = shape;
    shapes[place & inPage] = shape;
    ints[i + Int.next] = newest;
    ints[i + Int.fate] = (ints[i + Int.fate] ?? 0) | this.#rolesUpTo(newest) | this.#roles.bitOf(shape);
    incarnation.lastStep = Math.max(incarnation.lastStep, this.#pages.double(place, Double.number));
    this.#newest.set(key, place);
    if (this.#indexes.size > 0) this.#indexes.get(key)?.set(this.#idAt(place), place);
  }

  /** The bits for the roles of this step and of the older ones in its lifecycle. */
  #rolesUpTo(place: number): number {
    return place === none ? 0 : this.#pages.int(place, Int.fate) & ~fateMask;
  }

  #mayHaveRole(place: number, shape: Shape): boolean {
    return (this.#rolesUpTo(place) & this.#roles.bitOf(shape)) !== 0;
  }

  #placesOf(key: string): number[] {
    const places = [];
    for (let place = this.#newest.get(key) ?? none; place !== none; place = this.#pages.int(place, Int.next))
      places.push(place);
    return places.reverse();
  }

  // Every field is spelt out, because spreading the shape makes a step several times slower to build.
  // prettier-ignore
  #stepAt(place: number): TrailStep {
    const pages = this.#pages;
    const { isPublish, incarnation, component, exchange, routingKey, group, envelope = '', queue, from, originIncarnation, matches, undecided } = pages.shapeAt(place);
    const number = pages.double(place, Double.number), lastNumber = pages.double(place, Double.lastNumber);
    const startMs = pages.double(place, Double.startMs), endMs = pages.double(place, Double.endMs);
    const flags = pages.int(place, Int.flags), digest = pages.int(place, Int.digest), fate = pages.int(place, Int.fate);
    const link = pages.double(place, Double.link), id = messageId(incarnation.id, number);
    const rare = pages.rarities.get(place), fault = rare?.fault ?? '';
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
    return messageId(this.#pages.shapeAt(place).incarnation.id, this.#pages.double(place, Double.number));
  }
}
