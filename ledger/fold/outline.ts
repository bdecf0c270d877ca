import { entryOf } from '../../base/sets.js';
import { Flag } from '../../schemas/observation.js';
import type { Shape } from './shapes.js';
import { Double, fateMask, Int, none, type StepPages } from './step-pages.js';
import type { TrailStep } from './steps.js';

/** What holds for all steps of one shape, while the ledger does not change. */
interface ShapeFacts {
  /** Equal shapes have the same id. Each piece of a checkpoint has copies of its own, and a replay must not tell them apart. */
  id: number;
  /** A number for its incarnation, and one for the incarnation that sent it, which is `none` if it has no sender. */
  process: number;
  sender: number;
  /** The number of its incarnation's latest break. */
  lastBreak: number;
  /** For a publish, the time from which its route has led to the same queues. */
  steadyFromMs: number;
}

const maxSteps = 128;
/** What such a step means depends on more than its outline: on a fault, on a bundle, or on the time of a retry. */
const irregular = Flag.withheld | Flag.tampered | Flag.bundled | Flag.deadLettered;

/**
 * Reduces a lifecycle to a list of numbers, which is the same for all lifecycles that went the same way. It has each
 * step's shape, flags and fate, which step caused it, which steps have the same body, and the order of the steps within
 * each process. It leaves out the key, the times, and the observations' own numbers and digests.
 *
 * It reads the pages and makes no objects, which takes a small part of the time that building a `Trail` does. One
 * outline is used for one lifecycle after another, and only while the ledger gets no new observations.
 */
export class Outline {
  /** The first `length` entries describe the lifecycle that was last read. */
  readonly codes: number[] = [];
  length = 0;
  hash = 0;
  stepCount = 0;
  readonly #pages: StepPages;
  readonly #newestOf: (key: string) => number;
  readonly #steadyFromMs: (publish: Shape) => number;
  readonly #shapes = new Map<Shape, ShapeFacts>();
  readonly #shapeIds = new Map<string, number>();
  readonly #processIds = new Map<string, number>();
  /** The steps, in the order of their processes and numbers. A step's index is its position in these. */
  readonly #places = new Int32Array(maxSteps);
  readonly #processes = new Int32Array(maxSteps);
  readonly #numbers = new Float64Array(maxSteps);
  readonly #digests = new Int32Array(maxSteps);

  constructor(pages: StepPages, newestOf: (key: string) => number, steadyFromMs: (publish: Shape) => number) {
    this.#pages = pages;
    this.#newestOf = newestOf;
    this.#steadyFromMs = steadyFromMs;
  }

  /**
   * Reads a lifecycle, and returns whether it has an outline. It has none if it is large, if it met a fault, a break or
   * a change of bindings, or if the publish of one of its deliveries is missing.
   */
  read(key: string): boolean {
    this.length = this.hash = 0;
    if (!this.#sortSteps(key)) return false;
    for (let index = 0; index < this.stepCount; index++) if (!this.#describe(index)) return false;
    return true;
  }

  /** The index of a step of the lifecycle that was last read. */
  indexOf({ incarnation, number }: TrailStep): number {
    return this.#find(this.#processIdOf(incarnation.id), number);
  }

  /** When the step with this index began, corrected to our own clock. */
  readonly startOf = (index: number): number => this.#timeOf(index, Double.startMs);
  readonly endOf = (index: number): number => this.#timeOf(index, Double.endMs);

  #sortSteps(key: string): boolean {
    const [pages, places, processes, numbers] = [this.#pages, this.#places, this.#processes, this.#numbers];
    let count = 0;
    for (let place = this.#newestOf(key); place !== none; place = pages.int(place, Int.next)) {
      if (count === maxSteps || pages.int(place, Int.flags) & irregular) return false;
      const { process } = this.#factsOf(pages.shapeAt(place));
      const number = pages.double(place, Double.number);
      let index = count++;
      for (; index > 0; index--) {
        const before = processes[index - 1] ?? 0;
        if (before < process || (before === process && (numbers[index - 1] ?? 0) < number)) break;
        places[index] = places[index - 1] ?? 0;
        numbers[index] = numbers[index - 1] ?? 0;
        processes[index] = before;
      }
      places[index] = place;
      numbers[index] = number;
      processes[index] = process;
    }
    return (this.stepCount = count) > 0;
  }

  #describe(index: number): boolean {
    const pages = this.#pages;
    const place = this.#places[index] ?? none;
    const shape = pages.shapeAt(place);
    const { id, process, sender, lastBreak, steadyFromMs } = this.#factsOf(shape);
    const number = pages.double(place, Double.number);
    const lastNumber = pages.double(place, Double.lastNumber);
    const link = pages.double(place, Double.link);
    if (lastBreak > number || this.startOf(index) < steadyFromMs) return false;
    this.#add(id);
    this.#add(pages.int(place, Int.flags));
    this.#add(pages.int(place, Int.fate) & fateMask);
    this.#add(this.#firstWithBody(index, pages.int(place, Int.digest)));
    this.#add(this.#lastBegunBy(index, lastNumber));
    if (shape.isPublish) {
      const parents = pages.rarities.size > 0 ? pages.rarities.get(place)?.parents : undefined;
      this.#add(parents?.length ?? Number(link !== none));
      if (parents) for (const parent of parents) this.#add(this.#find(process, parent));
      else if (link !== none) this.#add(this.#find(process, link));
      return true;
    }
    const cause = this.#find(sender, link);
    this.#add(Number(shape.incarnation.seen.covers(number, lastNumber)));
    this.#add(cause);
    return cause !== none || sender === none;
  }

  #add(code: number): void {
    this.codes[this.length++] = code;
    this.hash = (Math.imul(this.hash, 31) + code) & 0x3fffffff;
  }

  #find(process: number, number: number): number {
    for (let index = 0; index < this.stepCount; index++)
      if (this.#processes[index] === process && this.#numbers[index] === number) return index;
    return none;
  }

  #firstWithBody(index: number, digest: number): number {
    this.#digests[index] = digest;
    let first = 0;
    while (this.#digests[first] !== digest) first++;
    return first;
  }

  /** The last step that the same process had begun when it made observation `number`. */
  #lastBegunBy(index: number, number: number): number {
    let next = index + 1;
    while (
      next < this.stepCount &&
      this.#processes[next] === this.#processes[index] &&
      (this.#numbers[next] ?? 0) <= number
    )
      next++;
    return next - 1;
  }

  #timeOf(index: number, field: number): number {
    const place = this.#places[index] ?? none;
    return this.#pages.shapeAt(place).incarnation.corrected(this.#pages.double(place, field));
  }

  #factsOf(shape: Shape): ShapeFacts {
    const known = this.#shapes.get(shape);
    if (known) return known;
    const { incarnation, originIncarnation, isPublish } = shape;
    const name = JSON.stringify({ ...shape, incarnation: incarnation.id });
    const facts = {
      id: entryOf(this.#shapeIds, name, () => this.#shapeIds.size),
      process: this.#processIdOf(incarnation.id),
      sender: originIncarnation === '' ? none : this.#processIdOf(originIncarnation),
      lastBreak: [...incarnation.severs.keys()].reduce((a, b) => Math.max(a, b), -Infinity),
      steadyFromMs: isPublish ? this.#steadyFromMs(shape) : -Infinity,
    };
    this.#shapes.set(shape, facts);
    return facts;
  }

  #processIdOf(incarnation: string): number {
    return entryOf(this.#processIds, incarnation, () => this.#processIds.size);
  }
}
