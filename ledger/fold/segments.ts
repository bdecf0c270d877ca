import type { Observation } from '../../schemas/observation.js';
import { type Flow, isFirstAttempt } from './flow.js';
import type { Incarnation } from './incarnation.js';
import { isOfPublish, type Shape } from './shapes.js';
import { Double, doublesEach, Int, intsEach, none, type RareFields } from './step-pages.js';
import type { SavedLifecycles } from './step-store.js';

/** Some steps of one lifecycle that were added one after the other, and the way to those before them. */
export interface Segment extends SavedLifecycles {
  earlier: EarlierSteps | undefined;
}

/** Just enough of a lifecycle's older steps to tell that an observation has nothing to do with them. */
interface Summary {
  /** For each incarnation, the highest number of its steps and of the deliveries that caused its publishes. */
  lastNumbers: [incarnation: string, number: number][];
  /** The channels by which first attempts were delivered. */
  inputs: Input[];
}

type Input = [component: string, from: string, queue: string];

/** The summary is of all the older steps, and the partition has the newest segment of them. */
export interface EarlierSteps extends Summary {
  partition: number;
}

/** The steps from index `from` to before `to`. */
export function segmentOf(
  key: string,
  all: Pick<SavedLifecycles, 'ints' | 'rarities'>,
  shapeAt: (step: number) => Shape,
  from: number,
  to: number,
  earlier?: EarlierSteps,
): Segment {
  const shapes: Shape[] = [];
  const rarities = new Map<number, RareFields>();
  for (let step = from; step < to; step++) {
    shapes.push(shapeAt(step));
    const rare = all.rarities.get(step);
    if (rare) rarities.set(step - from, rare);
  }
  const ints = all.ints.subarray(from * intsEach, to * intsEach);
  return { sizes: [[key, to - from]], ints, shapes, rarities, earlier };
}

/** Cuts a segment in two. The newer part has no `earlier` until the older one is stored. */
export function splitSegment(
  key: string,
  whole: Segment,
  olderSteps: number,
): [older: Segment, newer: Segment] {
  const shapeAt = (step: number): Shape => whole.shapes[step] as Shape;
  return [
    segmentOf(key, whole, shapeAt, 0, olderSteps, whole.earlier),
    segmentOf(key, whole, shapeAt, olderSteps, whole.shapes.length),
  ];
}

/** Sums up the segment and all steps before it. */
export function summaryOf({ ints, shapes, earlier }: Segment): Summary {
  const doubles = new Float64Array(ints.slice().buffer);
  const lastNumbers = new Map(earlier?.lastNumbers);
  const inputs = [...(earlier?.inputs ?? [])];
  shapes.forEach((shape, step) => {
    const { isPublish, incarnation, component, from, queue } = shape;
    const number = doubles[step * doublesEach + Double.number] ?? none;
    const parent = isPublish ? (doubles[step * doublesEach + Double.link] ?? none) : none;
    lastNumbers.set(incarnation.id, Math.max(lastNumbers.get(incarnation.id) ?? none, number, parent));
    if (isPublish || !isFirstAttempt(shape, ints[step * intsEach + Int.flags] ?? 0)) return;
    const input: Input = [component, from, queue];
    if (!inputs.some((known) => known.every((name, index) => name === input[index]))) inputs.push(input);
  });
  return { lastNumbers: [...lastNumbers], inputs };
}

/**
 * Whether the observation may belong to one of these steps, or `Flow.learn` may find one of them to be its sibling or
 * another input of a join. If not, the ledger comes to the same result without them.
 */
export function bearsOn(
  { lastNumbers, inputs }: Summary,
  row: Observation,
  { id }: Incarnation,
  flow: Flow,
): boolean {
  const { component, peer: from, queue } = row;
  const lastNumber = lastNumbers.find(([incarnation]) => incarnation === id)?.[1] ?? -Infinity;
  if (row.subject <= lastNumber) return true;
  if (isOfPublish(row.kind)) return !flow.tangled.has(component) && (row.parents[0] ?? none) <= lastNumber;
  return (
    !flow.joins.has(component) &&
    isFirstAttempt({ from, component }, row.flags) &&
    inputs.some(
      ([to, otherFrom, otherQueue]) => to === component && (otherFrom !== from || otherQueue !== queue),
    )
  );
}
